package monitor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cupo-dev/cupo/ingest/internal/notify"
	"github.com/cupo-dev/cupo/shared/report"
)

const lookEvery = time.Second

// Run looks at the rules, delivers alerts and keeps the heartbeat until the
// context ends. The health function describes the stores.
func (m *Monitor) Run(ctx context.Context, health func() report.Store, log *slog.Logger) {
	c := &courier{Monitor: m, log: log, wake: make(chan struct{}, 1)}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.run(ctx) })
	running.Go(func() { m.beat(ctx, log) })

	failing := false
	every(ctx, lookEvery, nil, func() {
		if len(m.config().Rules) == 0 {
			return
		}
		raised, _, err := m.Look(health())
		if err != nil && !failing {
			log.Error("some alerts cannot be checked", "error", err)
		}
		failing = err != nil
		for _, a := range raised {
			log.Warn(a.Title, "alert", a.Kind, "state", a.State, "key", a.Key, "owner", a.Owner)
			c.nudge()
		}
	})
}

// every calls a function at once, then at each interval and whenever it is woken.
func every(ctx context.Context, interval time.Duration, wake <-chan struct{}, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		do()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-wake:
		}
	}
}

func (m *Monitor) beat(ctx context.Context, log *slog.Logger) {
	var last time.Time
	failing := false
	every(ctx, lookEvery, nil, func() {
		c := m.config()
		// Half a tick early, or a tick that comes a moment too soon would skip a beat.
		if c.Heartbeat == nil || time.Since(last) < c.Heartbeat.Every-lookEvery/2 {
			return
		}
		last = time.Now()
		addresses, err := c.Addresses()
		if err == nil {
			err = notify.Ping(ctx, addresses.Heartbeat)
		}
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("the heartbeat is not getting through", "error", err)
		}
		failing = err != nil
	})
}
