package replay

import (
	"time"

	"github.com/cupo-dev/cupo/ingest/internal/store/memory"
	"github.com/cupo-dev/cupo/shared/amount"
	"github.com/cupo-dev/cupo/shared/engine"
	"github.com/cupo-dev/cupo/shared/ledger"
	"github.com/cupo-dev/cupo/shared/policy"
	"github.com/cupo-dev/cupo/shared/wire"
)

// unguarded is the same site with nothing refused. Adding up the refusals would
// overstate the saving, because a page that is rendered is then free for a while.
type unguarded struct {
	engine *engine.Engine
	store  *memory.Store
	spent  map[string]map[wire.Class]amount.Amount
}

func newUnguarded(p *policy.Policy) *unguarded {
	u := &unguarded{engine.New(p.Unguarded(), engine.Options{}), memory.NewWithoutHistory(), map[string]map[wire.Class]amount.Amount{}}
	for _, provider := range p.Providers {
		u.spent[provider.Name] = map[wire.Class]amount.Amount{}
	}
	return u
}

func (u *unguarded) request(visit *engine.Visit, now time.Time) {
	u.store.Do(func(l *ledger.Ledger) {
		if u.engine.Visit(l, visit, now).Renders {
			u.engine.Render(l, visit, now, func(provider string, d *engine.Decision) { u.spent[provider][d.Class] += d.Granted })
		}
	})
}
