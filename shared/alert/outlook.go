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
// reads weeks of history, so it is done only when use has strayed or time has passed.
type outlook struct {
	at          time.Time
	gauges      []engine.Gauge
	projections map[window.Per]forecast.Projection
}

// holds reports whether the outlook still serves for a limit. The more room the
// limit had to spare, the longer it serves and the further use may stray from it.
func (o *outlook) holds(g *engine.Gauge, life time.Duration, now time.Time) bool {
	const leastStray, quickest = 0.02, 5 * time.Second
	same := func(then engine.Gauge) bool {
		return then.Per == g.Per && then.Max == g.Max && then.Window.End.Equal(g.Window.End)
	}
	if o == nil || !slices.ContainsFunc(o.gauges, same) {
		return false
	}
	p, age := o.projections[g.Per], now.Sub(o.at).Abs()
	spare := max(0, 1-p.Projected/g.Max.Float())
	stray := math.Abs(g.Used.Float()-expectedAt(p.Curve, now)) / g.Max.Float()
	return age <= min(time.Duration(float64(life)*(1+20*spare)), 24*time.Hour) && (age < quickest || stray < max(leastStray, spare/8))
}

func expectedAt(curve []forecast.Point, at time.Time) float64 {
	i := slices.IndexFunc(curve, func(p forecast.Point) bool { return p.At.After(at) })
	if i < 1 {
		return curve[0].Used
	}
	from, to := curve[i-1], curve[i]
	return from.Used + (to.Used-from.Used)*at.Sub(from.At).Seconds()/to.At.Sub(from.At).Seconds()
}

// project returns where a limit or a team's budget is heading. With no life,
// the projection is of this very instant.
func (s scope) project(g *engine.Gauge, life time.Duration) (forecast.Projection, bool) {
	if g.Consumer != (policy.Consumer{}) {
		return s.projectTeam(g), true
	}
	name := s.rule.Provider
	if !s.outlooks[name].holds(g, life, s.now) {
		models, err := history.Learn(s.Archive, []*policy.Provider{s.provider.Provider}, s.now)
		if !s.succeeds(err) {
			return forecast.Projection{}, false
		}
		o := &outlook{s.now, s.provider.Limits, map[window.Per]forecast.Projection{}}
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
