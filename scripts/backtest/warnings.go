package main

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/cupo-dev/cupo/shared/alert"
)

// limitShares set the monthly limits to try, as shares of the median month.
var limitShares = []float64{0.8, 0.9, 0.95, 0.99, 1, 1.01, 1.05, 1.1, 1.2}

const monthlyConfig = `
[providers.api]
limits = [{ per = "month", max = %.0f }]
[[alerts]]
owner = "Backtest"
action = "None"
levels = [0.8]
lead_time = "%dd"
`

// A score counts months by how one kind of alert served them.
type score struct{ inTime, falseAlarms int }

// add scores a month, and describes the warning.
func (s *score) add(warned, ranOut time.Time, lead time.Duration) string {
	switch ahead := ranOut.Sub(warned); {
	case ranOut.IsZero() && warned.IsZero():
		return "quiet"
	case ranOut.IsZero():
		s.falseAlarms++
		return "FALSE ALARM"
	case warned.IsZero():
		return "MISSED"
	case ahead < lead:
		return fmt.Sprintf("%.1f days ahead, LATE", ahead.Hours()/24)
	default:
		s.inTime++
		return fmt.Sprintf("%.1f days ahead", ahead.Hours()/24)
	}
}

func measureWarnings(w io.Writer, c cupo, s series, leadDays int) error {
	months := s.wholeMonths()
	if len(months) == 0 {
		fmt.Fprintln(w, "The series has no whole month after its first four weeks, so monthly limits are not tried.")
		return nil
	}
	var totals []float64
	for _, month := range months {
		totals = append(totals, s.month(month).total())
	}

	fmt.Fprintf(w, "Monthly limits, with a lead_time of %d days\n\n", leadDays)
	fmt.Fprintln(w, "| Limit | Month | Demand | Ran out | Forecast alert | 80% level |\n|---|---|---|---|---|---|")
	var forecast, level score
	lead, ranOutCount := time.Duration(leadDays)*day, 0
	for _, share := range limitShares {
		limit := math.Ceil(share * median(totals))
		lines, err := c.replay(fmt.Sprintf(monthlyConfig, limit, leadDays), s.spending())
		if err != nil {
			return err
		}
		for i, month := range months {
			ranOut, date := s.month(month).reaches(limit), "no"
			if !ranOut.IsZero() {
				date = ranOut.Format("Jan 2 15:04")
				ranOutCount++
			}
			fmt.Fprintf(w, "| %.0f | %s | %.1f%% | %s | %s | %s |\n", limit, month.Format("2006-01"), 100*totals[i]/limit, date,
				forecast.add(firstAlert(lines, alert.Forecast, month), ranOut, lead), level.add(firstAlert(lines, alert.Level, month), ranOut, lead))
		}
	}
	fmt.Fprintf(w, "\n| Alert | In time, of %d that ran out | False alarms, of %d that did not |\n|---|---|---|\n",
		ranOutCount, len(limitShares)*len(months)-ranOutCount)
	fmt.Fprintf(w, "| Forecast | %d | %d |\n| 80%% level | %d | %d |\n", forecast.inTime, forecast.falseAlarms, level.inTime, level.falseAlarms)
	return nil
}

func (s series) month(start time.Time) series { return s.between(start, start.AddDate(0, 1, 0)) }

// wholeMonths lists the starts of those that follow the warm-up.
func (s series) wholeMonths() (starts []time.Time) {
	year, month, _ := s[0].at.Add(warmUp - 1).Date()
	for start := time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC); !s.end().Before(start.AddDate(0, 1, 0).Add(-time.Hour)); start = start.AddDate(0, 1, 0) {
		starts = append(starts, start)
	}
	return starts
}

func firstAlert(lines []traced, kind alert.Kind, month time.Time) time.Time {
	for _, line := range lines {
		if a := line.Alert; a != nil && a.Kind == kind && a.State == alert.Firing && a.ResetsAt.Equal(month.AddDate(0, 1, 0)) {
			return line.At
		}
	}
	return time.Time{}
}
