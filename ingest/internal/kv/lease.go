package kv

import (
	"time"

	"github.com/cupo-dev/cupo/ingest/internal/kv/rest"
	"github.com/cupo-dev/cupo/shared/ledger"
	"github.com/cupo-dev/cupo/shared/pack"
)

// Nodes that share a Redis have one ledger, so one of them writes for all. It
// holds a lease, which also tells the others how KV is doing. The lease is a
// hold: a record that Redis shares and no disk keeps, so a node on its own
// always has it.
var leaseKey = ledger.KeyOf("kv", "lease")

const leaseTime = 6 * time.Second

// lead takes or keeps the lease if it can, and otherwise returns the leader's health.
func (m *Mirror) lead() (leader health, leading bool) {
	now, own := m.guard.Now(), m.health()
	lease := pack.Int(pack.String(pack.String(nil, m.key), own.fault), own.lastWrite.Unix())
	lease = pack.Int(lease, now.Unix())
	m.store.Do(func(l *ledger.Ledger) {
		r := pack.NewReader(l.Get(ledger.Holds, leaseKey, now))
		holder := r.Text()
		leader = health{rest.Fault(r.Text()), time.Unix(r.Int(), 0).UTC()}
		// The record's own expiry never moves back, as a clock may.
		lapsed := now.Sub(time.Unix(r.Int(), 0)).Abs() > leaseTime+time.Second
		if leading = lapsed || holder == m.key; leading {
			l.Put(ledger.Holds, leaseKey, lease, now, now.Add(leaseTime))
		}
	})
	return leader, leading
}

// resign lets another node lead at once.
func (m *Mirror) resign() {
	if _, leading := m.lead(); leading {
		now := m.guard.Now()
		m.store.Do(func(l *ledger.Ledger) { l.Put(ledger.Holds, leaseKey, nil, now, now) })
	}
}
