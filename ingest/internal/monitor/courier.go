package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/cupo-dev/cupo/ingest/internal/config"
	"github.com/cupo-dev/cupo/ingest/internal/notify"
	"github.com/cupo-dev/cupo/shared/alert"
)

// shutdownGrace lets a send that is under way finish, so that a restart does not repeat it.
const shutdownGrace = 2 * time.Second

// A courier empties the outbox. Each parcel goes its own way, so a slow channel delays no other.
type courier struct {
	*Monitor
	log     *slog.Logger
	wake    chan struct{}
	sending sync.WaitGroup
}

func (c *courier) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *courier) run(ctx context.Context) {
	sends, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	every(ctx, lookEvery, c.wake, func() { c.dispatch(sends) })
	defer time.AfterFunc(shutdownGrace, abandon).Stop()
	c.sending.Wait()
}

func (c *courier) dispatch(ctx context.Context) {
	alerting := c.config()
	if len(alerting.Rules) == 0 {
		return
	}
	journal, node := c.read()
	me := &alert.Courier{Node: node, Sole: c.guard.Store.Health().Kind == "embedded", Rules: alerting.Rules}
	if !journal.HasWork(me, c.guard.Now()) {
		return
	}
	var parcels []alert.Parcel
	c.update(func(j *alert.Journal, now time.Time) { parcels = j.Claim(me, now) })
	for _, parcel := range parcels {
		c.sending.Go(func() { c.deliver(ctx, alerting, &parcel, node) })
	}
}

func (c *courier) deliver(ctx context.Context, alerting *config.Alerting, p *alert.Parcel, node string) {
	defer c.nudge()
	err := c.holdingLease(p, node, func() error {
		addresses, err := alerting.Addresses()
		if err != nil {
			return err
		}
		return Send(ctx, addresses.Channels[p.To], p.Alert)
	})
	if err == nil {
		c.update(func(j *alert.Journal, _ time.Time) { j.Sent(p) })
		return
	}
	c.log.Error("cannot deliver an alert; it will be tried again", "key", p.Alert.Key, "error", err)
	failure := alert.Failure{Error: err.Error()}
	if fault, ok := errors.AsType[*notify.Error](err); ok {
		failure.Refused, failure.RetryAfter = fault.Permanent, fault.RetryAfter
	}
	c.update(func(j *alert.Journal, now time.Time) { j.Failed(p, node, failure, now) })
}

// holdingLease keeps other nodes off a parcel for as long as its receiver takes.
func (c *courier) holdingLease(p *alert.Parcel, node string, send func() error) error {
	done := make(chan error)
	go func() { done <- send() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(alert.Lease / 3):
			c.update(func(j *alert.Journal, now time.Time) { j.Renew(p, node, now) })
		}
	}
}

// Send sends an alert to one channel, once.
func Send(ctx context.Context, channel notify.Channel, a *alert.Alert) error {
	payload, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return notify.Send(ctx, channel, notify.Message{Key: a.ID, Title: a.Title, Text: a.Text, Urgent: a.Urgent(), Payload: payload}, time.Now())
}
