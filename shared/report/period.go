package report

import (
	"time"

	"github.com/cupo-dev/cupo/shared/window"
)

// Period is the time that a report's totals cover. The zero Period is today.
type Period struct{ span window.Window }

// Between is the period from one time up to another.
func Between(from, to time.Time) Period { return Period{window.Window{Start: from, End: to}} }

// ParsePeriod reads a named period, or a range. Its error is a *wire.FieldError.
func ParsePeriod(name, from, to string, loc *time.Location) (Period, error) {
	return Period{}, nil
}
