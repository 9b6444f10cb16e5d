package redis

import (
	"context"
	"encoding/hex"
	"net/netip"
	"time"

	"github.com/go-redis/redis_rate/v10"

	"github.com/cupo-dev/cupo/ingest/internal/flood"
	"github.com/cupo-dev/cupo/shared/engine"
	"github.com/cupo-dev/cupo/shared/ledger"
)

// FloodLimiter returns a limiter that all nodes share. The local one answers
// first, so a flood does not reach Redis, and alone while Redis is away. The
// secret keys the hash that stands in for an address.
func (s *Store) FloodLimiter(local flood.Limiter, secret string) flood.Limiter {
	return sharedLimiter{s, local, secret}
}

type sharedLimiter struct {
	store  *Store
	local  flood.Limiter
	secret string
}

func (f sharedLimiter) Wait(route string, from netip.Addr, perMinute int) time.Duration {
	if wait := f.local.Wait(route, from, perMinute); wait > 0 || f.store.isAlone() {
		return wait
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	sender := ledger.KeyOf(f.secret, string(f.store.keys), route, engine.Network(from).String())
	result, err := redis_rate.NewLimiter(f.store.connection.client()).Allow(ctx, hex.EncodeToString(sender[:]), redis_rate.PerMinute(perMinute))
	if err != nil || result.Allowed > 0 {
		return 0
	}
	return max(result.RetryAfter, time.Millisecond)
}
