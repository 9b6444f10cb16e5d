package balance

import (
	"strings"
	"time"
)

// minBareShare is how much of a long window's limit an unlabelled figure must
// reach to be believed. A per-minute or hourly count is smaller than that.
const minBareShare = 0.2

// Window is one of our own limits, in the window that is open now.
type Window struct {
	Start, End time.Time
	Max        float64
}

// Match picks the window that the quota speaks of: by the window that it names,
// else by an equal limit, else by its reset time. It says no when it is unsure,
// or when the figure belongs to a window that has ended.
//
// A remaining count that comes with no limit, window or reset matches only a
// lone window. If that window lasts a day or more, the count must also be at
// least a fifth of its limit, so an unlabelled zero never empties a month.
func (q Quota) Match(windows []Window, now time.Time) (index int, ok bool) {
	var fits func(Window) bool
	switch {
	case q.Window != 0:
		fits = func(w Window) bool { return (w.length() - q.Window).Abs() <= q.Window/10 }
	case q.Limit != NotGiven && hasMax(windows, q.Limit):
		fits = func(w Window) bool { return w.Max == q.Limit && q.resetSuits(w, now) }
	case !q.ResetsAt.IsZero():
		fits = func(w Window) bool { return w.endsAt(q.ResetsAt) && !w.couldBeShorter(q.ResetsAt.Sub(now)) }
	case q.Limit == NotGiven && len(windows) == 1:
		fits = func(w Window) bool { return w.length() < Day/2 || q.Remaining >= minBareShare*w.Max }
	default:
		return 0, false
	}

	matches := 0
	for i, w := range windows {
		if fits(w) {
			index = i
			matches++
		}
	}
	if matches != 1 || q.stale(windows[index], now) {
		return 0, false
	}
	return index, true
}

// Counts reports whether the quota can be set against a limit in the given
// unit. A count of requests suits any unit but tokens and bytes.
func (q Quota) Counts(unit string) bool {
	unit = strings.ToLower(unit)
	switch q.Unit {
	case "", unit:
		return true
	case "requests":
		return !strings.Contains(unit, "token") && !strings.Contains(unit, "byte")
	default:
		return q.Unit == unit+"s" || q.Unit == "content-"+unit
	}
}

// resetSuits allows the provider's window to be out of step with ours, as a
// rolling one or one in another time zone is.
func (q Quota) resetSuits(w Window, now time.Time) bool {
	if q.ResetsAt.IsZero() || w.endsAt(q.ResetsAt) {
		return true
	}
	wait := q.ResetsAt.Sub(now)
	return fitsIn(wait, w.length()) && !w.couldBeShorter(wait)
}

// stale also catches the old window's last figure arriving just after our
// reset, which would otherwise spend a whole new day or month at once.
func (q Quota) stale(w Window, now time.Time) bool {
	justOpened := w.length() > Day/2 && now.Sub(w.Start) < w.slack()
	return q.expired(now) || !now.Before(w.End) || justOpened && !w.endsAt(q.ResetsAt)
}

func hasMax(windows []Window, limit float64) bool {
	for _, w := range windows {
		if w.Max == limit {
			return true
		}
	}
	return false
}

func (w Window) length() time.Duration { return w.End.Sub(w.Start) }

// slack is how far from ours the provider's idea of the same reset may lie.
func (w Window) slack() time.Duration { return min(max(w.length()/60, clockSkew), time.Minute) }

func (w Window) endsAt(t time.Time) bool { return w.End.Sub(t).Abs() <= w.slack() }

// couldBeShorter reports whether a reset this near could as well end a shorter
// window: on a month's last day, the daily quota resets when the month does.
func (w Window) couldBeShorter(wait time.Duration) bool {
	for _, shorter := range []time.Duration{Day, time.Hour, time.Minute, time.Second} {
		if w.length() > 2*shorter {
			return wait <= shorter
		}
	}
	return false
}
