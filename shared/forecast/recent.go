package forecast

import (
	"math"
	"slices"
	"time"
)

// oneOffFactors say how far the largest one, two or three hours must stand above
// all others to be taken for jobs, not for a rate.
var oneOffFactors = []float64{2, 8, 8}

const (
	// A lone burst is carried forward only if this many more would spend the limit.
	alarmingRepeats = 4

	// A surge is spend at surgeFactor times the usual, or more, for surgeHours.
	surgeFactor = 4
	surgeHours  = 2.25
	// surgeFade halves a surge's projected excess each day: someone will stop it.
	surgeFade = 0.9715
)

// meanRate spreads spend over an hour at least, so that a first call is no torrent.
func meanRate(hours []Hour) float64 {
	var spent, observed float64
	for _, h := range hours {
		spent += h.Spent
		observed += h.Observed
	}
	return spent / max(observed, 1)
}

// steadyRate is the last day's mean rate, less what will not repeat at that rate.
func steadyRate(history []Hour) float64 {
	hours := slices.DeleteFunc(slices.Clone(history), func(h Hour) bool { return h == Hour{} })
	hours = hours[max(0, len(hours)-hoursPerDay):]
	active := func(h Hour) bool { return h.Spent > 0 }
	first, last := slices.IndexFunc(hours, active), len(hours)-1
	for last > first && !active(hours[last]) {
		last--
	}
	if first < 0 || first == last {
		return 0
	}

	flattenOneOffs(hours)
	// Spend that comes in lumps has one lump more than it has intervals between
	// them, so the last lump is left out.
	return min(meanRate(hours), meanRate(hours[first:last]))
}

// flattenOneOffs cuts the few hours that tower over the rest down to the next largest.
func flattenOneOffs(hours []Hour) {
	rates := make([]float64, len(hours))
	for i, h := range hours {
		rates[i] = h.Spent / max(h.Observed, 0.5)
	}
	slices.Sort(rates)
	slices.Reverse(rates)
	ceiling := math.Inf(1)
	for i, factor := range oneOffFactors[:min(len(oneOffFactors), len(rates)-1)] {
		if next := rates[i+1]; next > 0 && rates[i] > factor*next {
			ceiling = next
		}
	}
	for i := range hours {
		hours[i].Spent = min(hours[i].Spent, ceiling)
	}
}

func medianSpend(hours []Hour) float64 {
	var spent []float64
	for _, h := range hours {
		if h.Observed >= minObserved {
			spent = append(spent, h.Spent)
		}
	}
	return quantile(spent, 0.5)
}

// rateFor is the rate at which to project a limit before any rhythm is known.
func (m *Model) rateFor(l Limit) float64 {
	// The window's plain average is the figure that people check by hand.
	agrees := m.since.Equal(l.Start) && math.Abs(m.average-m.level) <= m.level/10
	alarming := m.level == 0 && alarmingRepeats*m.average > l.Max-l.Used && m.hourSpent > 0
	if agrees || alarming {
		return m.average
	}
	return m.level
}

// findSurge notices a runaway, which nothing in a calm history could predict.
func (m *Model) findSurge(h History) {
	// The current hour counts once enough of it has passed to show a rate.
	first, end := len(h.Hours), len(h.Hours)
	if h.Hours[end-1].Observed < surgeHours-math.Floor(surgeHours) {
		first, end = first-1, end-1
	}
	for observed := 0.0; observed < surgeHours; observed += h.Hours[first].Observed {
		if first--; first < 0 || h.Hours[first].Observed == 0 {
			return
		}
	}

	var before float64
	if !m.learned {
		if before = medianSpend(h.Hours[:first]); before == 0 {
			return
		}
	}
	excess := math.Inf(1)
	for i := first; i < end; i++ {
		usual := before
		if m.learned {
			usual, _ = m.Usual(h.startOf(i), h.startOf(i).Add(time.Hour))
			usual = max(usual, m.level)
		}
		rate := h.Hours[i].Spent / h.Hours[i].Observed
		if rate <= surgeFactor*usual {
			return
		}
		excess = min(excess, rate-m.level)
	}
	m.surge = max(0, excess)
	m.rate = max(m.rate, m.level+m.surge)
}
