package forecast

import "math"

// memories are the half-lives, in hours, over which recent spend is compared
// with what was expected of it.
var memories = [...]float64{1, 5, 36}

const (
	// nearHours is how close to the present time of day an example must lie.
	nearHours = 2
	// quietHours of average spend are added to both sides of each comparison,
	// so that a few calls in the dead of night say little.
	quietHours = 0.25
	// driftFade is how much of a drift is left after each hour past the first day.
	driftFade = 0.97
	// An hour counts for at most this multiple of both its expectation and the
	// pace of the hour before, so a lone burst is not a change of pace.
	maxJump = 2
	// maxDrift bounds a drift's logarithm.
	maxDrift = 2.5
	// constantSignal is about the size of the others, so the prior holds all alike.
	constantSignal = 0.1
)

// signals are a constant, then for each memory the logarithm of spend over
// expected spend.
type signals [1 + len(memories)]float64

func (s signals) dot(weights signals) (total float64) {
	for i := range s {
		total += s[i] * weights[i]
	}
	return total
}

// horizons split the next day into spans, each with weights of its own. The
// prior is what to believe of a series that has shown nothing yet.
var horizons = [...]struct {
	from, to int
	prior    signals
}{
	{0, 4, signals{0, 0.5, 0.2, 0.2}},
	{4, 11, signals{0, 0.25, 0.25, 0.3}},
	{11, hoursPerDay, signals{0, 0.1, 0.2, 0.4}},
}

// drift is, for each horizon, by what share spend will exceed the usual.
type drift [len(horizons)]float64

// next is the drift in an hour, given that of the hour before.
func (d drift) next(hoursAhead int, before float64) float64 {
	for i, h := range horizons {
		if hoursAhead < h.to {
			return d[i]
		}
	}
	return before * driftFade
}

// learnDrift looks at this time on each earlier day, to see what the signals
// then said about the hours that followed.
func learnDrift(c calendar, expected, levels []float64) (d drift) {
	moments := recall(c, expected, levels)
	if len(moments) == 0 || moments[len(moments)-1].at != c.now {
		return d
	}
	present := moments[len(moments)-1]
	examples := make([]example, 0, len(moments))
	for i, h := range horizons {
		examples = examples[:0]
		for _, m := range moments {
			from, to := m.at+h.from, m.at+h.to
			if to > c.now {
				break
			}
			if due := sum(expected[from:to]); due > 0 {
				outcome := logRatio(sum(c.spent[from:to])/m.level, due)
				examples = append(examples, example{m.signals, outcome})
			}
		}
		d[i] = math.Expm1(clamp(present.signals.dot(fitWeights(examples, h.prior)), -maxDrift, maxDrift))
	}
	return d
}

// moment is what was known at the start of an hour.
type moment struct {
	at      int
	level   float64
	signals signals
}

// recall lists the moments near this time of day, ending with the present.
func recall(c calendar, expected, levels []float64) []moment {
	var keep, spent, due [len(memories)]float64
	for i, halfLife := range memories {
		keep[i] = math.Exp2(-1 / halfLife)
	}
	moments := make([]moment, 0, c.days()*(2*nearHours+1))
	pace := 1.0
	for at := 0; at <= c.now; at++ {
		level := levels[at/hoursPerDay]
		if (c.now-at+nearHours)%hoursPerDay <= 2*nearHours && level > 0 && at >= hoursPerDay {
			m := moment{at: at, level: level, signals: signals{constantSignal}}
			for i := range memories {
				m.signals[i+1] = logRatio(spent[i]/level, due[i])
			}
			moments = append(moments, m)
		}

		hourSpent, hourDue := c.spent[at], expected[at]
		if level > 0 && c.seen[at] > 0 {
			usual := level * (hourDue + quietHours)
			hourSpent, pace = min(hourSpent, maxJump*max(pace, 1)*usual), hourSpent/usual
		}
		// A job's hour says no more about everyone else's pace than a busy hour does.
		const busyHour = 3
		weight := busyHour / max(hourDue, busyHour)
		for i := range memories {
			spent[i] = spent[i]*keep[i] + weight*hourSpent
			due[i] = due[i]*keep[i] + weight*hourDue
		}
	}
	return moments
}

func logRatio(spent, due float64) float64 { return math.Log((spent + quietHours) / (due + quietHours)) }
