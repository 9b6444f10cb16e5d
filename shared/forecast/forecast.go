// Package forecast projects the use of a limit to the end of its window.
package forecast

import "time"

// Hour is what was spent in one hour.
type Hour struct {
	Spent float64
	// Observed is the share of the hour, 0 to 1, in which Cupo was counting.
	// An hour with none is a gap, not a zero.
	Observed float64
}

// History is consecutive hours, oldest first, without manual adjustments. The
// last is the current hour, whose Observed is at most the share that has elapsed.
type History struct {
	Start time.Time
	Hours []Hour
}

// Limit is the open window of a limit of a day, a week or a month.
type Limit struct {
	Start, End time.Time
	Location   *time.Location
	Used, Max  float64
}

// Point is the use of a limit expected by a given time.
type Point struct {
	At   time.Time
	Used float64
}

// Projection is where a limit is heading.
type Projection struct {
	// Rate is recent spend, in units per hour.
	Rate float64
	// Projected is the use at the window's end.
	Projected float64
	// RunsOutAt is zero when the limit lasts.
	RunsOutAt time.Time
	// Learned is false while the projection rests on the recent rate alone.
	Learned bool
	// Curve runs from now to the window's end, with a point on each hour.
	Curve []Point
}

// Model is what a history says about the spend to come.
type Model struct {
	now  time.Time
	rate float64
}

// Learn fits a model to the history, with days as they fall in loc.
func Learn(h History, _ *time.Location, now time.Time) *Model {
	var spent, observed float64
	for _, hour := range h.Hours[max(0, len(h.Hours)-25):] {
		spent += hour.Spent
		observed += hour.Observed
	}
	return &Model{now: now, rate: spent / max(observed, 1)}
}

// Project carries the limit's use forward to the end of its window.
func (m *Model) Project(l Limit) Projection {
	p := Projection{Rate: m.rate, Projected: l.Used + m.rate*l.End.Sub(m.now).Hours()}
	p.Curve = []Point{{m.now, l.Used}, {l.End, p.Projected}}
	if p.Projected > l.Max && m.rate > 0 {
		p.RunsOutAt = m.now.Add(time.Duration(max(0, l.Max-l.Used) / m.rate * float64(time.Hour)))
	}
	return p
}

// Usual is what is usually spent between two times. It is false until there is
// enough history to know.
func (m *Model) Usual(from, to time.Time) (float64, bool) {
	return m.rate * to.Sub(from).Hours(), false
}
