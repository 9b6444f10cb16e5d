package forecast_test

import (
	"testing"
	"time"

	"github.com/cupo-dev/cupo/shared/forecast"
)

// inLumps projects a first day that spends byNoon by 12:00, in equal lumps from 00:00.
func inLumps(byNoon float64, every, elapsed time.Duration, lumpAtNow bool) forecast.Projection {
	hours := make([]forecast.Hour, elapsed/time.Hour+1)
	for i := range hours {
		hours[i].Observed = min(1, elapsed.Hours()-float64(i))
	}
	var used float64
	for at := time.Duration(0); at < elapsed || lumpAtNow && at == elapsed; at += every {
		lump := byNoon * every.Hours() / 12
		hours[at/time.Hour].Spent += lump
		used += lump
	}
	model := forecast.Learn(forecast.History{Start: monday, Hours: hours}, time.UTC, monday.Add(elapsed))
	return model.Project(forecast.Limit{Start: monday, End: monday.Add(day), Used: used, Max: 7000})
}

var lumpIntervals = []time.Duration{time.Minute, 10 * time.Minute, time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour}

func TestEvenPaceWithNoHistory(t *testing.T) {
	want := monday.Add(16*time.Hour + 48*time.Minute)
	for _, every := range lumpIntervals {
		p := inLumps(5000, every, 12*time.Hour, false)
		if !p.RunsOutAt.Equal(want) || p.Learned {
			t.Errorf("every %v: runs out at %v, learned %v", every, p.RunsOutAt, p.Learned)
		}
		near(t, "projected", p.Projected, 10000, 1e-9)
		near(t, "rate", p.Rate, 5000.0/12, 1e-9)
		near(t, "projected from 3,000", inLumps(3000, every, 12*time.Hour, false).Projected, 6000, 1e-9)
	}
	// Thirteen hourly lumps, the last at noon itself.
	if p := inLumps(5000*12.0/13, time.Hour, 12*time.Hour, true); !p.RunsOutAt.Equal(want) {
		t.Errorf("with a lump at noon: runs out at %v", p.RunsOutAt)
	}
}

func TestAPaceThatLastsNeverSeemsToRunOut(t *testing.T) {
	for _, every := range lumpIntervals[:5] {
		for elapsed := time.Duration(0); elapsed < day; elapsed += 10 * time.Minute {
			if p := inLumps(3000, every, elapsed, true); !p.RunsOutAt.IsZero() {
				t.Fatalf("every %v, after %v: projected %.0f", every, elapsed, p.Projected)
			}
		}
	}
}

func TestALimitThatIsExactlyMetLasts(t *testing.T) {
	if p := inLumps(3500, time.Minute, 12*time.Hour, false); !p.RunsOutAt.IsZero() {
		t.Errorf("runs out at %v", p.RunsOutAt)
	}
}

func TestAFirstBurstIsCarriedForwardOnlyWhenAlarming(t *testing.T) {
	now := monday.Add(5 * time.Minute)
	for spent, runsOut := range map[float64]bool{669: false, 2000: true} {
		p := series{Start: monday}.learn(now, spent).Project(forecast.Limit{Start: monday, End: monday.Add(day), Used: spent, Max: 7000})
		if p.RunsOutAt.IsZero() == runsOut {
			t.Errorf("after %v: runs out at %v", spent, p.RunsOutAt)
		}
	}
}

func TestTwoJobsOnTheFirstNightAreNotARate(t *testing.T) {
	s := generate(monday, 1, nightlyJob)
	s.Hours[4].Spent += 500
	near(t, "projected", s.project(monday, monday.Add(6*time.Hour), monday.Add(day), 7000).Projected, 1409, 1e-9)
}

func TestAnOpeningBalanceIsNotARate(t *testing.T) {
	joined := monday.Add(14 * day)
	s := generate(joined, 1, func(time.Time) float64 { return 5 })
	p := s.learn(joined.Add(6*time.Hour), 0).Project(forecast.Limit{Start: monday, End: monday.Add(30 * day), Used: 6230, Max: 10000})
	near(t, "projected", p.Projected, 6200+5*16*24, 1e-9)
}

func TestARunawayIsBelievedWithinThreeHours(t *testing.T) {
	for _, days := range []time.Duration{0, 28} {
		s := generate(monday, 29, func(time.Time) float64 { return 100 })
		today := monday.Add(days * day)
		s.scale(today.Add(8*time.Hour), today.Add(day), 10)
		p := s.project(today, today.Add(11*time.Hour), today.Add(day), 7000)
		near(t, "rate", p.Rate, 1000, 0.01)
		near(t, "hours until it runs out", p.RunsOutAt.Sub(today).Hours(), 14.2, 0.02)
	}
}
