package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"
)

// A rival extends a recent average to the end of the day.
type rival struct {
	name string
	// back is how far it looks. Zero is to midnight.
	back time.Duration
}

var rivals = []rival{{"The day's average so far", 0}, {"The last hour", time.Hour}, {"The last 6 hours", 6 * time.Hour}, {"The last 24 hours", day}}

func (r rival) project(s series, now time.Time) float64 {
	midnight := now.Truncate(day)
	from := midnight
	if r.back > 0 {
		from = now.Add(-r.back)
	}
	perHour := s.between(from, now).total() / now.Sub(from).Hours()
	return s.between(midnight, now).total() + perHour*midnight.Add(day).Sub(now).Hours()
}

func measureProjections(w io.Writer, c cupo, s series) error {
	var reports []event
	for midnight := s[0].at.Add(warmUp + day - 1).Truncate(day); !s.end().Before(midnight.Add(23 * time.Hour)); midnight = midnight.Add(day) {
		for hour := 6; hour <= 18 && s.between(midnight, midnight.Add(day)).total() > 0; hour += 6 {
			reports = append(reports, event{At: midnight.Add(time.Duration(hour) * time.Hour), Op: "report", Period: "today"})
		}
	}
	if len(reports) == 0 {
		return errors.New("nothing is spent after the first four weeks")
	}
	// Reports come first, so that each one knows nothing of its own instant.
	lines, err := c.replay("[providers.api]\nlimits = [{ per = \"day\", max = 1e12 }]\n", append(reports, s.spending()...))
	if err != nil {
		return err
	}

	own, others := []float64{}, make([][]float64, len(rivals))
	for _, line := range lines {
		if line.Op != "report" {
			continue
		}
		actual := s.between(line.At.Truncate(day), line.At.Truncate(day).Add(day)).total()
		own = append(own, math.Abs(line.Reply.Providers["api"].Limits[0].Projected/actual-1))
		for i, r := range rivals {
			others[i] = append(others[i], math.Abs(r.project(s, line.At)/actual-1))
		}
	}
	fmt.Fprintf(w, "The day's total, projected at 06:00, 12:00 and 18:00 (%d projections)\n\n| Method | Median error |\n|---|---|\n", len(own))
	best := math.Inf(1)
	for i, r := range rivals {
		best = min(best, median(others[i]))
		fmt.Fprintf(w, "| %s | %.1f%% |\n", r.name, 100*median(others[i]))
	}
	fmt.Fprintf(w, "| Cupo | %.1f%% |\n\nCupo's error is %.0f%% of the best straight line's.\n\n", 100*median(own), 100*median(own)/best)
	return nil
}
