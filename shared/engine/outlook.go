package engine

import (
	"time"

	"github.com/cupo-dev/cupo/shared/amount"
	"github.com/cupo-dev/cupo/shared/classify"
	"github.com/cupo-dev/cupo/shared/ledger"
	"github.com/cupo-dev/cupo/shared/policy"
	"github.com/cupo-dev/cupo/shared/wire"
)

// Outlook is what the engine would now tell a spender, for those who must answer
// while it cannot be reached.
type Outlook struct {
	// Room is how much the spender may still spend.
	Room amount.Amount
	// Refusal is what a call of one unit would get. It is zero when one would be granted.
	Refusal wire.Refusal
}

// Outlook judges a call of one unit without making it.
func (e *Engine) Outlook(l *ledger.Ledger, provider string, spender policy.Spender, now time.Time) Outlook {
	call := Call{provider: e.providers[provider], cost: amount.Unit}
	v := e.judge(l, &call, &spender, nil, now)
	return Outlook{max(0, v.claims[tightest(v.claims)].room), v.refusal}
}

// GateOutlook returns the refusal that a crawler of a group would get on a cold
// page of a family, without making the visit. It is zero when it would be admitted.
func (e *Engine) GateOutlook(l *ledger.Ledger, family *policy.Page, group classify.Group, now time.Time) wire.Refusal {
	return e.gateRefusal(l, &Visit{page: page{family: family}, visitor: policy.Spender{Class: wire.Crawler, Group: group}}, now)
}
