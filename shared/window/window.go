// Package window cuts time into calendar windows: the minute, the day or the
// contract's month, in the provider's time zone.
package window

import (
	"iter"
	"slices"
	"time"
)

// Per is the length of a calendar window.
type Per string

// The lengths a window can have.
const (
	Second Per = "second"
	Minute Per = "minute"
	Hour   Per = "hour"
	Day    Per = "day"
	Week   Per = "week"
	Month  Per = "month"
)

// Pers lists every length, shortest first.
var Pers = []Per{Second, Minute, Hour, Day, Week, Month}

// Valid reports whether p is one of Pers.
func (p Per) Valid() bool { return slices.Contains(Pers, p) }

// Nominal is the usual length, for ordering and matching. Real days and months vary.
func (p Per) Nominal() time.Duration {
	switch p {
	case Second:
		return time.Second
	case Minute:
		return time.Minute
	case Hour:
		return time.Hour
	case Day:
		return 24 * time.Hour
	case Week:
		return 7 * 24 * time.Hour
	default:
		return 30 * 24 * time.Hour
	}
}

// Long reports whether the window lasts a day or more, long enough to forecast.
func (p Per) Long() bool { return p.Nominal() >= Day.Nominal() }

// Window is the time from Start up to, but not including, End.
type Window struct{ Start, End time.Time }

// Contains reports whether t falls in the window.
func (w Window) Contains(t time.Time) bool { return !t.Before(w.Start) && t.Before(w.End) }

// Length is how long the window lasts.
func (w Window) Length() time.Duration { return w.End.Sub(w.Start) }

// Intersect returns the time that two windows share, which may be empty.
func (w Window) Intersect(other Window) Window {
	if other.Start.After(w.Start) {
		w.Start = other.Start
	}
	if other.End.Before(w.End) {
		w.End = other.End
	}
	if w.End.Before(w.Start) {
		w.End = w.Start
	}
	return w
}

// Overlap is how much time two windows share.
func (w Window) Overlap(other Window) time.Duration { return w.Intersect(other).Length() }

// Schedule says where one window ends and the next begins.
type Schedule struct {
	Per      Per
	Location *time.Location
	// StartsOn is the day of the month (1 to 31) or of the week (1 is Monday)
	// on which the window renews. Zero means 1.
	StartsOn int
}

// Hours is the schedule of a location's clock hours.
func Hours(loc *time.Location) Schedule { return Schedule{Per: Hour, Location: loc} }

// Days is the schedule of a location's calendar days.
func Days(loc *time.Location) Schedule { return Schedule{Per: Day, Location: loc} }

// At returns the window that holds t. Its ends are in the schedule's location.
func (s Schedule) At(t time.Time) Window {
	t = t.In(s.Location)
	if !s.Per.Long() {
		return s.clockWindow(t)
	}
	w := Window{s.boundary(t, 0), s.boundary(t, 1)}
	if t.Before(w.Start) {
		return Window{s.boundary(t, -1), w.Start}
	}
	if !t.Before(w.End) {
		return Window{w.End, s.boundary(t, 2)}
	}
	return w
}

// Over yields each window that shares time with a period, in order.
func (s Schedule) Over(period Window) iter.Seq[Window] {
	return func(yield func(Window) bool) {
		for w := s.At(period.Start); w.Start.Before(period.End); w = s.At(w.End) {
			if !yield(w) {
				return
			}
		}
	}
}

// clockWindow follows the local clock, so an hour in India starts at half past in UTC.
func (s Schedule) clockWindow(t time.Time) Window {
	_, seconds := t.Zone()
	offset, length := time.Duration(seconds)*time.Second, s.Per.Nominal()
	start := t.Add(offset).Truncate(length).Add(-offset)
	return Window{start, start.Add(length)}
}

// boundary returns the renewal in the day, week or month that is n after t's.
func (s Schedule) boundary(t time.Time, n int) time.Time {
	year, month, day := t.Date()
	startsOn := max(s.StartsOn, 1)
	switch s.Per {
	case Week:
		day += 7*n - (int(t.Weekday())-startsOn+7)%7
	case Month:
		month += time.Month(n)
		lastDay := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
		day = min(startsOn, lastDay)
	default:
		day += n
	}
	return firstInstant(year, month, day, s.Location)
}

// firstInstant is midnight, or its stand-in where daylight saving skips or repeats midnight.
func firstInstant(year int, month time.Month, day int, loc *time.Location) time.Time {
	wanted := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Day()
	t := time.Date(year, month, day, 0, 0, 0, 0, loc)
	if t.Day() != wanted {
		_, zoneEnd := t.ZoneBounds()
		return zoneEnd
	}
	if hourBefore := t.Add(-time.Hour); hourBefore.Day() == wanted {
		return hourBefore
	}
	return t
}

// Cursor remembers the last window of a schedule, to spare the calendar
// arithmetic. It is not safe for concurrent use.
type Cursor struct {
	Schedule
	last       Window
	start, end int64
}

// At returns the window that holds t.
func (c *Cursor) At(t time.Time) Window {
	if second := t.Unix(); second < c.start || second >= c.end {
		c.last = c.Schedule.At(t)
		c.start, c.end = c.last.Start.Unix(), c.last.End.Unix()
	}
	return c.last
}
