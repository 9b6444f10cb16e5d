package replay

import "time"

// alarms runs the alerts and triggers on the simulated clock.
type alarms struct{}

func newAlarms(*run) *alarms { return &alarms{} }

// catchUp runs the checks that fall due after run.last, up to an entry's time. It may move run.now.
func (a *alarms) catchUp(time.Time) {}

// afterEvent is called when an event has been applied and traced.
func (a *alarms) afterEvent(op string) {}

// finish is called after the last entry, before the report.
func (a *alarms) finish() {}
