package forecast

import (
	"math"
	"slices"
)

const (
	// A level has shifted after this many unusual days in a row. A rise is
	// believed sooner: a warning must come early, and a lull is often a holiday.
	daysToRise = 3
	daysToFall = 5
	// A day is unusual when it strays further than all but this many of the
	// days in the four weeks before it, and by more than minStray of the level.
	toleratedStrays = 2
	minStray        = 0.1
)

// levelGains are the candidates for how far one day moves the level.
var levelGains = []float64{0.04, 0.1, 0.25}

// dayLevel is a finished day's spend per unit of rhythm.
type dayLevel struct {
	day           int
	level, weight float64
}

// trackLevel gives the level, in units per hour, as it stood at the start of
// each day. It uses the gain that best foretold the week to come.
func trackLevel(c calendar, expected []float64) []float64 {
	var days []dayLevel
	for day := range c.days() - 1 {
		// A day that is mostly a gap, or usually idle, says little about the level.
		if due := sum(row(expected, day)); due >= hoursPerDay/4 {
			days = append(days, dayLevel{day, sum(row(c.spent, day)) / due, due / hoursPerDay})
		}
	}
	best := []float64{ratio(sum(c.spent), c.observedHours(), 0)}
	if len(days) > 0 {
		leastMiss := math.Inf(1)
		for _, gain := range levelGains {
			levels := follow(days, gain)
			if miss := weekAheadMiss(days, levels); miss < leastMiss {
				best, leastMiss = levels, miss
			}
		}
	}

	levels := make([]float64, c.days())
	next := 0
	for day := range levels {
		levels[day] = best[next]
		if next < len(days) && days[next].day == day {
			next++
		}
	}
	return levels
}

// follow gives the level before each of the days, and after the last.
func follow(days []dayLevel, gain float64) []float64 {
	level := medianLevel(days[:min(len(days), daysPerWeek)])
	levels := append(make([]float64, 0, len(days)+1), level)
	strays := make([]float64, 0, len(days))
	var weight float64
	var run int // unusual days in a row: above the level if positive, else below
	for i, d := range days {
		// The current run must not widen the band that it is judged by.
		earlier := strays[:i-max(run, -run)]
		band := max(tolerated(earlier[max(0, len(earlier)-4*daysPerWeek):]), minStray*level)
		stray := d.level - level
		strays = append(strays, math.Abs(stray))
		switch {
		case stray > band:
			run = max(run, 0) + 1
		case stray < -band:
			run = min(run, 0) - 1
		default:
			run = 0
		}

		weight = weight*(1-gain) + d.weight
		level += clamp(stray, -band, band) * d.weight / weight
		if run == daysToRise || run == -daysToFall {
			from := i + 1 - max(run, -run)
			level, weight, run = medianLevel(days[from:i+1]), daysToRise, 0
			for j := from; j <= i; j++ {
				strays[j] = math.Abs(days[j].level - level)
			}
		}
		levels = append(levels, level)
	}
	return levels
}

// tolerated is the largest stray once the worst few are set aside.
func tolerated(strays []float64) float64 {
	var worst [toleratedStrays + 1]float64
	for _, stray := range strays {
		if stray > worst[0] {
			worst[0] = stray
			slices.Sort(worst[:])
		}
	}
	return worst[0]
}

func medianLevel(days []dayLevel) float64 {
	levels := make([]float64, len(days))
	for i, d := range days {
		levels[i] = d.level
	}
	slices.Sort(levels)
	return (levels[(len(levels)-1)/2] + levels[len(levels)/2]) / 2
}

func weekAheadMiss(days []dayLevel, levels []float64) (miss float64) {
	for i := range days {
		var week float64
		for _, d := range days[i:min(len(days), i+daysPerWeek)] {
			week += d.weight * (d.level - levels[i])
		}
		miss += math.Abs(week)
	}
	return miss
}
