// Package flood limits how fast one address may use a public route. It is for
// abuse only: a flood limit refills steadily, so it is never a quota.
package flood

import (
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/cupo-dev/cupo/shared/engine"
)

// Limiter admits so many events a minute from each address, on each route.
type Limiter interface {
	// Wait returns zero if the event is admitted, and otherwise how long until one would be.
	Wait(route string, from netip.Addr, perMinute int) time.Duration
}

// maxSenders bounds memory. Past it, the sender that has been quiet longest starts afresh.
const maxSenders = 30_000

// Local is a Limiter for one process.
type Local struct {
	now     func() time.Time
	mu      sync.Mutex
	senders *simplelru.LRU[sender, *rate.Limiter]
}

type sender struct {
	route   string
	network netip.Addr
}

// NewLocal returns a limiter that reads the given clock.
func NewLocal(now func() time.Time) *Local {
	senders, _ := simplelru.NewLRU[sender, *rate.Limiter](maxSenders, nil) // fails only on a size below one
	return &Local{now: now, senders: senders}
}

// Wait implements Limiter.
func (l *Local) Wait(route string, from netip.Addr, perMinute int) time.Duration {
	key := sender{route, engine.Network(from)}
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket, known := l.senders.Get(key)
	if !known || bucket.Burst() != perMinute {
		bucket = rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
		l.senders.Add(key, bucket)
	}
	if bucket.AllowN(l.now(), 1) {
		return 0
	}
	return max(time.Minute/time.Duration(perMinute), time.Millisecond)
}
