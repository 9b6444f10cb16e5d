package forecast

import (
	"math"
	"time"
)

const (
	hoursPerDay  = 24
	daysPerWeek  = 7
	hoursPerWeek = hoursPerDay * daysPerWeek

	maxHistory      = 8*hoursPerWeek + 1
	minHoursToLearn = 2 * hoursPerDay
	// minObserved is how much of an hour must be seen for it to stand for the whole.
	minObserved = 0.75
)

func (h History) startOf(i int) time.Time { return h.Start.Add(time.Duration(i) * time.Hour) }

// upTo copies the hours that are recent enough to use, so that the last one
// holds now. An hour that is missing or makes no sense becomes a gap.
func (h History) upTo(now time.Time) History {
	if len(h.Hours) == 0 || now.Before(h.Start) || now.Sub(h.startOf(len(h.Hours))) > maxHistory*time.Hour {
		return History{Start: now.Truncate(time.Hour), Hours: make([]Hour, 1)}
	}
	count := int(now.Sub(h.Start)/time.Hour) + 1
	first := max(0, count-maxHistory)
	hours := make([]Hour, count-first)
	for i := first; i < min(count, len(h.Hours)); i++ {
		if hour := h.Hours[i]; hour.Spent >= 0 && hour.Observed >= 0 && !math.IsInf(hour.Spent, 1) {
			hours[i-first] = Hour{Spent: hour.Spent, Observed: min(hour.Observed, 1)}
		}
	}
	return History{Start: h.startOf(first), Hours: hours}
}

// localClock numbers hours as a wall clock shows them, from a Monday's midnight.
// It remembers the zone's offset, which is slow to look up.
type localClock struct {
	loc         *time.Location
	offset      int64
	from, until int64
}

func (c *localClock) hour(t time.Time) int {
	unix := t.Unix()
	if unix < c.from || unix >= c.until {
		local := t.In(c.loc)
		_, offset := local.Zone()
		c.offset, c.from, c.until = int64(offset), unix, math.MaxInt64
		if _, end := local.ZoneBounds(); !end.IsZero() {
			c.until = end.Unix()
		}
	}
	// The zero time is a Monday, and keeps the count positive.
	return int((unix + c.offset - time.Time{}.Unix()) / 3600)
}

func weekSlot(hour int) int { return hour % hoursPerWeek }

// calendar is the history's finished hours in rows of 24, by wall clock, so
// that habits keep their column when the clocks change. Its last row is today.
type calendar struct {
	firstHour int       // the local hour of index 0, a midnight
	now       int       // the index of the current hour
	spent     []float64 // 0 in a gap
	seen      []float64 // 1, or 0 in a gap
}

func layOut(h History, loc *time.Location) calendar {
	clock := localClock{loc: loc}
	last := len(h.Hours) - 1
	c := calendar{firstHour: clock.hour(h.Start) / hoursPerDay * hoursPerDay}
	c.now = max(0, clock.hour(h.startOf(last))-c.firstHour)
	size := (c.now/hoursPerDay + 1) * hoursPerDay
	c.spent, c.seen = make([]float64, size), make([]float64, size)
	for i, hour := range h.Hours[:last] {
		if at := clock.hour(h.startOf(i)) - c.firstHour; hour.Observed >= minObserved && at >= 0 && at < c.now {
			c.spent[at], c.seen[at] = hour.Spent/hour.Observed, 1
		}
	}
	return c
}

func (c calendar) days() int { return len(c.spent) / hoursPerDay }

// weekday counts from Monday.
func (c calendar) weekday(day int) int { return (c.firstHour/hoursPerDay + day) % daysPerWeek }

func (c calendar) observedHours() float64 { return sum(c.seen) }

func row(hours []float64, day int) []float64 { return hours[day*hoursPerDay : (day+1)*hoursPerDay] }

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

// ratio is a/b, or the fallback when there is nothing to divide by.
func ratio(a, b, fallback float64) float64 {
	if b < 1e-12 {
		return fallback
	}
	return a / b
}

func clamp(v, low, high float64) float64 { return min(max(v, low), high) }
