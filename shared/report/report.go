// Package report answers "who spent it, and will it last?" as one value, from
// which the JSON, the page, the CSV and the terminal's table are all made.
package report

import (
	"time"

	"github.com/cupo-dev/cupo/shared/amount"
	"github.com/cupo-dev/cupo/shared/engine"
	"github.com/cupo-dev/cupo/shared/history"
	"github.com/cupo-dev/cupo/shared/window"
	"github.com/cupo-dev/cupo/shared/wire"
)

// Report holds the open windows as of GeneratedAt, and totals over a period.
type Report struct {
	GeneratedAt time.Time               `json:"generated_at"`
	Providers   map[string]*Provider    `json:"providers"`
	Traffic     map[wire.Class]*Traffic `json:"traffic"`
	Gaps        []Gap                   `json:"gaps"`
	Status
}

// Provider is one provider's part of a report.
type Provider struct {
	Unit    string                `json:"unit"`
	Limits  []Limit               `json:"limits"`
	Spent   amount.Amount         `json:"spent"`
	ByClass map[wire.Class]*Spend `json:"by_class"`
}

// Limit is a limit in its open window.
type Limit struct {
	Per       window.Per    `json:"per"`
	Max       amount.Amount `json:"max"`
	Used      amount.Amount `json:"used"`
	Remaining amount.Amount `json:"remaining"`
	ResetsAt  time.Time     `json:"resets_at"`
}

// Spend is what one consumer spent over the period.
type Spend struct {
	Spent   amount.Amount `json:"spent"`
	Share   float64       `json:"share"`
	Refused int64         `json:"refused"`
}

// Traffic is one class's requests for pages over the period.
type Traffic struct {
	Visits  int64 `json:"visits"`
	Views   int64 `json:"views"`
	Refused int64 `json:"refused"`
}

// Gap is a stretch of time without data.
type Gap struct {
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	Reason string    `json:"reason"`
}

// Input is what a report is built from.
type Input struct {
	Standing *engine.Standing
	Archive  history.Archive
	Period   Period
	Status   Status
}
