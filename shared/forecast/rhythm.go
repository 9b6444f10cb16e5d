package forecast

import (
	"math"
	"slices"
)

const (
	// rhythmHalfLife is the age, in days, at which a day counts half.
	rhythmHalfLife = 28
	// A day is odd when it lies this many times further from its nearest peer
	// than three days in four do.
	oddFactor = 1.5
	// blockHours is the span over which fits are judged, since projections add hours up.
	blockHours = 6
	// What an hour has beyond this multiple of both its neighbours is a burst.
	burstFactor = 1.5
)

// rhythm is the spend in each hour of the week, from Monday, with a mean of 1.
type rhythm [hoursPerWeek]float64

func flatRhythm() (r rhythm) {
	for slot := range r {
		r[slot] = 1
	}
	return r
}

// most is what a share of an hour can hold: its part of the steady spend, and
// all of a burst.
func (r *rhythm) most(slot int, share float64) float64 {
	neighbour := max(r[weekSlot(slot+hoursPerWeek-1)], r[weekSlot(slot+1)])
	burst := max(0, r[slot]-burstFactor*neighbour)
	return burst + (r[slot]-burst)*share
}

// learnRhythm also returns what the rhythm expects of each observed hour when
// that hour's own day is left out. Fitting to that is a fair test of a forecast.
func learnRhythm(c calendar) (r rhythm, expected []float64) {
	expected = slices.Clone(c.seen)
	trust := make([]float64, c.days())
	for day := range trust {
		trust[day] = 1
	}
	// The first pass finds the odd days, which the second keeps out of the level.
	var p *pools
	for range 2 {
		shapes, known := withoutLevel(c, expected, trust)
		trust = trustDays(c, shapes, known)
		p = poolDays(c, shapes, known, trust)
		for i := range expected {
			expected[i] = c.seen[i] * p.blend(p.leftOut[i])
		}
	}

	for slot := range r {
		r[slot] = p.blend(p.means(slot/hoursPerDay, slot%hoursPerDay, 0, 0))
	}
	mean := sum(r[:]) / hoursPerWeek
	for slot := range r {
		r[slot] = ratio(r[slot], mean, 1)
	}
	for i := range expected {
		expected[i] = ratio(expected[i], mean, c.seen[i])
	}
	return r, expected
}

// withoutLevel divides each day by the level of the week around it, so that
// growth is not taken for rhythm. A silent week says nothing of rhythm.
func withoutLevel(c calendar, expected, trust []float64) (shapes, known []float64) {
	spent, due := make([]float64, c.days()), make([]float64, c.days())
	for day := range spent {
		spent[day], due[day] = trust[day]*sum(row(c.spent, day)), trust[day]*sum(row(expected, day))
	}
	shapes, known = make([]float64, len(c.spent)), make([]float64, len(c.spent))
	for day := range spent {
		// Today is unfinished, so the last week reaches one day further back.
		from := max(0, min(day-daysPerWeek/2, c.days()-daysPerWeek-1))
		to := from + daysPerWeek
		if to >= c.days()-1 {
			to = c.days()
		}
		if level := ratio(sum(spent[from:to]), sum(due[from:to]), 0); level > 0 {
			copy(row(known, day), row(c.seen, day))
			for hour, v := range row(c.spent, day) {
				shapes[day*hoursPerDay+hour] = v / level
			}
		}
	}
	return shapes, known
}

// trustDays gives each day a weight up to 1. A day that resembles none of its
// peers, such as a holiday or an incident, gets almost none.
func trustDays(c calendar, shapes, known []float64) []float64 {
	days := c.days()
	trust := make([]float64, days)
	var gaps []float64
	for day := range trust {
		// Its peers are the same weekday, once there are two to compare with.
		first, step := day%daysPerWeek, daysPerWeek
		if days <= 3*daysPerWeek {
			first, step = 0, 1
		}
		nearest := math.Inf(1)
		for peer := first; peer < days; peer += step {
			if peer != day {
				nearest = min(nearest, distance(shapes, known, day, peer))
			}
		}
		if !math.IsInf(nearest, 1) {
			trust[day] = nearest
			gaps = append(gaps, nearest)
		}
	}
	const minOddGap = 0.05
	odd := max(oddFactor*quantile(gaps, 0.75), minOddGap)
	for day, gap := range trust {
		square := gap * gap / (odd * odd)
		trust[day] = max(1/(1+square*square), 1e-6)
	}
	return trust
}

// distance is the mean gap between two days, or infinite unless the peer covers
// most of what is known of the day.
func distance(shapes, known []float64, day, peer int) float64 {
	a, b, knownA, knownB := row(shapes, day), row(shapes, peer), row(known, day), row(known, peer)
	var gap, shared, own float64
	for hour := range hoursPerDay {
		both := knownA[hour] * knownB[hour]
		gap += both * math.Abs(a[hour]-b[hour])
		shared += both
		own += knownA[hour]
	}
	if shared <= minObserved*own {
		return math.Inf(1)
	}
	return gap / shared
}

func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(q*float64(len(values)-1)+0.5)]
}
