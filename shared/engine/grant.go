package engine

import (
	"time"

	"github.com/cupo-dev/cupo/shared/amount"
	"github.com/cupo-dev/cupo/shared/ledger"
	"github.com/cupo-dev/cupo/shared/pack"
	"github.com/cupo-dev/cupo/shared/policy"
	"github.com/cupo-dev/cupo/shared/tally"
	"github.com/cupo-dev/cupo/shared/wire"
)

// grantLife is how long an id is remembered.
const grantLife = time.Hour

// A grant is a call that was charged.
type grant struct {
	at      time.Time
	spender policy.Spender
	basis   wire.Basis
	// granted is what the reply said, and cost what is charged after settling.
	granted, cost amount.Amount
	// excess is the part of cost that shadow mode would have refused.
	excess amount.Amount
}

func (g *grant) series() *tally.Series {
	return &tally.Series{Book: tally.Spend, Basis: g.basis, Spender: g.spender}
}

func readGrant(l *ledger.Ledger, id ledger.Key, now time.Time) (grant, bool) {
	if id == (ledger.Key{}) {
		return grant{}, false
	}
	r := pack.NewReader(l.Get(ledger.Grants, id, now))
	if !r.More() {
		return grant{}, false
	}
	// The first reply may still be waiting for its commit, and this one must not overtake it.
	l.RequireCommit()
	return grant{
		at:      time.Unix(r.Int(), 0),
		basis:   wire.Basis(r.Text()),
		spender: tally.ReadSpender(&r),
		granted: amount.Amount(r.Int()),
		cost:    amount.Amount(r.Int()),
		excess:  amount.Amount(r.Int()),
	}, true
}

func (e *Engine) writeGrant(l *ledger.Ledger, id ledger.Key, g *grant, now, expires time.Time) {
	b := pack.String(pack.Int(e.buffer[:0], g.at.Unix()), g.basis)
	b = tally.AppendSpender(b, &g.spender)
	e.buffer = pack.Int(pack.Int(pack.Int(b, g.granted), g.cost), g.excess)
	l.Put(ledger.Grants, id, e.buffer, now, expires)
}
