package forecast_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cupo-dev/cupo/shared/forecast"
)

const day = 24 * time.Hour

var monday = time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)

// series is spend by the hour, of which a forecast sees only the past.
type series forecast.History

func generate(start time.Time, days int, spend func(time.Time) float64) series {
	s := series{Start: start, Hours: make([]forecast.Hour, days*24)}
	for i := range s.Hours {
		s.Hours[i] = forecast.Hour{Spent: spend(start.Add(time.Duration(i) * time.Hour)), Observed: 1}
	}
	return s
}

func (s series) between(from, to time.Time) []forecast.Hour {
	return s.Hours[from.Sub(s.Start)/time.Hour : to.Sub(s.Start)/time.Hour]
}

func (s series) total(from, to time.Time) (total float64) {
	for _, h := range s.between(from, to) {
		total += h.Spent
	}
	return total
}

func (s series) scale(from, to time.Time, factor float64) {
	hours := s.between(from, to)
	for i := range hours {
		hours[i].Spent *= factor
	}
}

// learn sees the hours before now, and the part of the current hour that is given.
func (s series) learn(now time.Time, spentThisHour float64) *forecast.Model {
	current := forecast.Hour{Spent: spentThisHour, Observed: (now.Sub(s.Start) % time.Hour).Hours()}
	hours := append(slices.Clone(s.between(s.Start, now)), current)
	return forecast.Learn(forecast.History{Start: s.Start, Hours: hours}, s.Start.Location(), now)
}

func (s series) project(from, now, to time.Time, limit float64) forecast.Projection {
	return s.learn(now, 0).Project(forecast.Limit{Start: from, End: to, Used: s.total(from, now), Max: limit})
}

func bell(t time.Time, peak, width float64) float64 {
	return math.Exp(-math.Pow((float64(t.Hour())-peak)/width, 2) / 2)
}

func weekend(t time.Time) bool { return t.Weekday() == time.Saturday || t.Weekday() == time.Sunday }

func website(t time.Time) float64 {
	if weekend(t) {
		return 10 + 50*bell(t, 15, 4)
	}
	return 20 + 100*bell(t, 13, 4)
}

func commuters(t time.Time) float64 {
	if weekend(t) {
		return 10 + 370*bell(t, 14, 4)
	}
	return 5 + 400*bell(t, 8, 1) + 450*bell(t, 18, 1.5) + 170*bell(t, 14, 4)
}

func nightlyJob(t time.Time) float64 {
	if t.Hour() == 2 {
		return 10 + 669
	}
	return 10
}

// noisy multiplies a shape by noise that lingers for some hours.
func noisy(seed uint64, spread float64, shape func(time.Time) float64) func(time.Time) float64 {
	const linger = 0.8
	random, noise := rand.New(rand.NewPCG(seed, 0)), 0.0
	return func(t time.Time) float64 {
		noise = linger*noise + spread*math.Sqrt(1-linger*linger)*random.NormFloat64()
		return shape(t) * math.Exp(noise)
	}
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*want) {
		t.Errorf("%s = %.2f, want %.2f within %g%%", what, got, want, 100*tolerance)
	}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
