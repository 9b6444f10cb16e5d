package alert

import (
	"math"
	"slices"
	"time"

	"github.com/cupo-dev/cupo/shared/alert/pace"
	"github.com/cupo-dev/cupo/shared/engine"
	"github.com/cupo-dev/cupo/shared/forecast"
	"github.com/cupo-dev/cupo/shared/history"
	"github.com/cupo-dev/cupo/shared/policy"
	"github.com/cupo-dev/cupo/shared/window"
)

// An outlook is where a provider's limits were heading at one time. Learning
// reads weeks of history, so it is done only when use has moved or time has passed.
type outlook struct {
	at          time.Time
	gauges      []engine.Gauge
	projections map[window.Per]forecast.Projection
}

// notableMove is the share of a limit by which use must change to outdate an outlook.
const notableMove = 0.02

func (o *outlook) outdated(p *engine.ProviderStanding, life time.Duration, now time.Time) bool {
	if o == nil || now.Sub(o.at).Abs() > life {
		return true
	}
	return !slices.EqualFunc(o.gauges, p.Limits, func(then, g engine.Gauge) bool {
		if !g.Per.Long() {
			return true
		}
		moved := math.Abs((g.Used-then.Used).Float()) >= notableMove*g.Max.Float() && now.Sub(o.at) >= 5*time.Second
		return g.Max == then.Max && g.Window.End.Equal(then.Window.End) && !moved
	})
}

// project returns where a limit or a team's budget is heading, as it was
// seen no longer ago than its life.
func (s scope) project(g *engine.Gauge, life time.Duration) (forecast.Projection, bool) {
	if g.Consumer != (policy.Consumer{}) {
		return s.projectTeam(g), true
	}
	name := s.rule.Provider
	if o := s.outlooks[name]; o.outdated(s.provider, life, s.now) {
		models, err := history.Learn(s.Archive, []*policy.Provider{s.provider.Provider}, s.now)
		if !s.succeeds(err) {
			return forecast.Projection{}, false
		}
		o = &outlook{s.now, s.provider.Limits, map[window.Per]forecast.Projection{}}
		for i := range o.gauges {
			o.projections[o.gauges[i].Per] = o.gauges[i].Project(models[name])
		}
		s.outlooks[name] = o
	}
	return s.outlooks[name].projections[g.Per], true
}

// projectTeam carries a team on at its average so far, since models are of whole providers.
func (s scope) projectTeam(g *engine.Gauge) forecast.Projection {
	rate := g.Used.Float() / max(s.now.Sub(g.Window.Start), pace.Span).Hours()
	return forecast.Projection{Rate: rate, RunsOutAt: runsOutAt(g, rate, s.now)}
}

// runsOutAt is when a steady rate would spend what is left, or zero if the reset comes first.
func runsOutAt(g *engine.Gauge, rate float64, now time.Time) time.Time {
	if left := g.Remaining().Float(); left < rate*g.Window.End.Sub(now).Hours() {
		return now.Add(time.Duration(left / rate * float64(time.Hour)))
	}
	return time.Time{}
}

func (a *Alert) setPace(rate float64, runsOutAt time.Time) {
	a.Rate, a.RunsOutAt = math.Round(rate*1000)/1000, nil
	if !runsOutAt.IsZero() {
		a.RunsOutAt = new(runsOutAt.In(a.At.Location()).Truncate(time.Second))
	}
}
