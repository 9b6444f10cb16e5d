package client

import (
	"regexp"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/cupo-dev/cupo/shared/wire"
)

const (
	failuresToTrip = 3
	trialInterval  = 2 * time.Second
)

// breaker spares callers the wait for a service that keeps failing. While it is
// open, one call in each trialInterval finds out whether Cupo is back.
type breaker struct {
	mu        sync.Mutex
	failures  int
	nextTrial time.Time
}

func (b *breaker) admits(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failures >= failuresToTrip && now.Before(b.nextTrial) {
		return false
	}
	b.nextTrial = now.Add(trialInterval)
	return true
}

func (b *breaker) record(reached bool, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if reached {
		b.failures = 0
		return
	}
	b.failures++
	b.nextTrial = now.Add(trialInterval)
}

// trickle is what jobs and crawlers may do without Cupo. Each has a bucket that
// holds one hour's allowance of calls.
type trickle struct{ jobs, crawlers *rate.Limiter }

func newTrickle(perHour int) trickle {
	refill := rate.Limit(float64(perHour) / time.Hour.Seconds())
	return trickle{rate.NewLimiter(refill, perHour), rate.NewLimiter(refill, perHour)}
}

func (t trickle) admit(call *wire.Call) error {
	var bucket *rate.Limiter
	switch {
	case call.Job != "":
		bucket = t.jobs
	case call.UserAgent != "" && !mayBePerson(call.UserAgent):
		bucket = t.crawlers
	}
	if bucket == nil || bucket.Allow() {
		return nil
	}
	return &Refusal{Provider: call.Provider, Reason: Unreachable, RetryAfter: time.Minute}
}

var (
	browser = regexp.MustCompile(`^(Mozilla|Opera|UCWEB|Lynx|w3m)/|^E?Links\b`)
	// The first branch spares Cubot, which makes phones.
	selfDeclared = regexp.MustCompile(`(?i)(^|[^u]|[^c]u)bot\b|spider|crawl|headless|compatible(\)|; [^m]|; m[^s])|https?:|www\.`)
)

// mayBePerson is a stopgap that leans toward people. Cupo classifies the call
// properly once it is back.
func mayBePerson(userAgent string) bool {
	return browser.MatchString(userAgent) && !selfDeclared.MatchString(userAgent)
}
