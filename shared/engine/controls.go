package engine

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/cupo-dev/cupo/shared/history"
	"github.com/cupo-dev/cupo/shared/ledger"
	"github.com/cupo-dev/cupo/shared/policy"
	"github.com/cupo-dev/cupo/shared/wire"
)

// Adjustment is a checked request to set a balance or to top a limit up.
type Adjustment struct {
	provider *provider
	request  wire.Adjust
}

// PrepareAdjust checks a request. Its error is a *wire.FieldError.
func (e *Engine) PrepareAdjust(request *wire.Adjust) (Adjustment, error) {
	if err := request.Validate(); err != nil {
		return Adjustment{}, err
	}
	p, err := e.provider(request.Provider)
	return Adjustment{p, *request}, err
}

// Adjust changes the provider's longest limit, for the open window. It is kept
// out of the hourly history, so it does not bend the forecast.
func (e *Engine) Adjust(l *ledger.Ledger, a *Adjustment, now time.Time) wire.AdjustReply {
	p, m := a.provider, a.provider.limits[0]
	entry := history.Entry{At: now.UTC(), Provider: p.Name, Signature: a.request.Signature}
	if a.request.Used != nil {
		entry.Action, entry.Amount, entry.Previous = history.SetUsed, *a.request.Used, m.read(l, used, now)
		m.add(l, used, now, entry.Amount-entry.Previous)
		// The operator has now accounted for all of it.
		m.add(l, unexplained, now, -m.read(l, unexplained, now))
		m.add(l, excess, now, min(0, entry.Amount-m.read(l, excess, now)))
	} else {
		entry.Action, entry.Amount, entry.Previous = history.TopUp, *a.request.TopUp, m.ceiling(l, now)
		m.add(l, toppedUp, now, entry.Amount)
	}
	entry.Enter(l)

	reply := wire.AdjustReply{
		Provider: p.Name, Unit: p.Unit, Per: m.Per,
		Max: m.ceiling(l, now), Used: m.read(l, used, now), ResetsAt: m.windows.At(now).End,
	}
	if reply.Remaining = max(0, reply.Max-reply.Used); reply.Remaining > 0 {
		// The operator knows better than an older refusal from the provider.
		p.liftEmbargo(l, now)
	}
	return reply
}

// Pause is a consumer that is stopped until someone resumes it.
type Pause struct {
	Consumer policy.Consumer `json:"consumer"`
	Since    time.Time       `json:"since"`
	wire.Signature
}

// pauseRetry is the wait suggested to a paused consumer, in seconds.
const pauseRetry = 300

var pausesKey = ledger.KeyOf("pauses")

// PreparePause checks a request to pause or resume. Its error is a *wire.FieldError.
func (e *Engine) PreparePause(request *wire.Pause) (Pause, error) {
	consumer, err := policy.ParseConsumer(request.Consumer)
	if err != nil {
		return Pause{}, err
	}
	return Pause{Consumer: consumer, Signature: request.Signature}, request.Validate()
}

// SetPaused pauses or resumes a consumer at every provider.
func (e *Engine) SetPaused(l *ledger.Ledger, pause Pause, paused bool, now time.Time) wire.PauseReply {
	pauses := slices.DeleteFunc(slices.Clone(e.pauses.read(l, now)), func(p Pause) bool { return p.Consumer == pause.Consumer })
	entry := history.Entry{At: now.UTC(), Action: history.Resume, Consumer: pause.Consumer, Signature: pause.Signature}
	if paused {
		pause.Since, entry.Action = entry.At, history.Pause
		pauses = append(pauses, pause)
	}
	text, _ := json.Marshal(pauses) // every field can be marshalled
	l.Put(ledger.Notes, pausesKey, text, now, ledger.Forever)
	entry.Enter(l)
	return wire.PauseReply{Consumer: pause.Consumer.String(), Paused: paused}
}

func (e *Engine) paused(l *ledger.Ledger, spender *policy.Spender, now time.Time) wire.Refusal {
	if len(e.pauses.read(l, now)) == 0 {
		return wire.Refusal{}
	}
	var buffer [3]policy.Consumer
	for _, consumer := range spender.Consumers(buffer[:0]) {
		if e.pauses.stopped[consumer] {
			return wire.Refusal{Reason: wire.Paused, Limit: consumer.String(), RetryAfter: pauseRetry}
		}
	}
	return wire.Refusal{}
}

// pauseCache spares every call from decoding the list of pauses.
type pauseCache struct {
	text    string
	pauses  []Pause
	stopped map[policy.Consumer]bool
}

func (c *pauseCache) read(l *ledger.Ledger, now time.Time) []Pause {
	if text := l.Get(ledger.Notes, pausesKey, now); text != c.text {
		*c = pauseCache{text: text, stopped: map[policy.Consumer]bool{}}
		_ = json.Unmarshal([]byte(text), &c.pauses) // only SetPaused writes it, and "" is no pauses
		for _, pause := range c.pauses {
			c.stopped[pause.Consumer] = true
		}
	}
	return c.pauses
}
