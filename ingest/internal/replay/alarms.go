package replay

import (
	"cmp"
	"time"

	"github.com/cupo-dev/cupo/ingest/internal/config"
	"github.com/cupo-dev/cupo/ingest/internal/monitor"
	"github.com/cupo-dev/cupo/shared/alert"
)

// alarms runs the alerts and triggers on the simulated clock. It looks once all
// the entries of an instant are in, and through silences whenever something may
// have changed.
type alarms struct {
	run     *run
	monitor *monitor.Monitor
	// pause is the least time between looks at new entries: the service's own
	// second for events, and a minute for the far denser lines of a log.
	pause time.Duration
	// looked is the time of the last look, and deadline the next one that it saw coming.
	looked, deadline time.Time
}

func newAlarms(r *run) *alarms {
	return &alarms{run: r, pause: time.Minute, monitor: monitor.New(r.guard, func() *config.Alerting { return &r.config.Alerting })}
}

func (a *alarms) armed() bool { return len(a.run.config.Alerting.Rules) > 0 }

// catchUp runs the checks that fall due after run.last, up to an entry's time. It may move run.now.
func (a *alarms) catchUp(to time.Time) {
	if !a.armed() {
		return
	}
	due := a.looked.Add(a.pause)
	if due.Before(a.run.last) {
		due = a.run.last
	}
	for due.Before(to) && a.run.failure == nil {
		a.look(due)
		// Less and less can change as a silence goes on, so years of it cost few looks.
		due = due.Add(max(time.Hour, due.Sub(a.run.last)/8)).Truncate(time.Hour)
		if !a.deadline.IsZero() && a.deadline.Before(due) {
			due = a.deadline
		}
	}
}

// afterEvent is called when an event has been applied and traced.
func (a *alarms) afterEvent() { a.pause = time.Second }

// finish is called after the last entry, before the report.
func (a *alarms) finish() {
	a.monitor.Finish()
	if a.armed() && !a.run.last.IsZero() {
		a.look(a.run.last)
	}
}

func (a *alarms) look(at time.Time) {
	r := a.run
	r.now, a.looked = at.UTC(), at
	raised, deadline, err := a.monitor.Look(r.store.Health())
	a.deadline, r.failure = deadline, cmp.Or(r.failure, err)
	if r.trace == nil {
		return
	}
	for i := range raised {
		r.traceLine(struct {
			At    time.Time    `json:"at"`
			Alert *alert.Alert `json:"alert"`
		}{r.now, &raised[i].Alert})
	}
}
