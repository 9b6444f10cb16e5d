// Package history reads the past from a store: rows by hour, gaps, and changes
// made by hand.
package history

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/cupo-dev/cupo/shared/amount"
	"github.com/cupo-dev/cupo/shared/ledger"
	"github.com/cupo-dev/cupo/shared/policy"
	"github.com/cupo-dev/cupo/shared/tally"
	"github.com/cupo-dev/cupo/shared/window"
	"github.com/cupo-dev/cupo/shared/wire"
)

// Archive is where a ledger's drained cells are kept.
type Archive interface {
	// Scan visits the cells of one kind with from <= At < to, in order of At.
	// It stops at the first error from visit.
	Scan(kind ledger.Kind, from, to int64, visit func(ledger.Cell) error) error
}

// Row is one series' counts for an hour, or by page for a day. Several writers
// may each have a row for the same series and hour.
type Row struct {
	// Start is the Unix time at which the hour or day begins.
	Start int64
	// Index numbers the distinct series of one scan from zero, so a reader can
	// sum into a slice.
	Index  int
	Series *tally.Series
	Counts *tally.Tally
}

// Rows visits the rows of the hours that start within a period, oldest first.
// The row is reused between visits; its Series is not.
func Rows(a Archive, period window.Window, visit func(*Row)) error {
	return scanRows(a, ledger.Sheets, period, visit)
}

// PageRows is Rows for the books by page, which are kept by day.
func PageRows(a Archive, period window.Window, visit func(*Row)) error {
	return scanRows(a, ledger.PageSheets, period, visit)
}

func scanRows(a Archive, kind ledger.Kind, period window.Window, visit func(*Row)) error {
	var row Row
	var series []*tally.Series
	indexes := map[string]int{}
	return a.Scan(kind, period.Start.Unix(), ceil(period.End), func(cell ledger.Cell) error {
		return tally.ReadRows(cell.Value, cell.At, func(key string, counts *tally.Tally) {
			index, known := indexes[key]
			if !known {
				parsed := tally.ParseKey(key)
				index, series = len(series), append(series, &parsed)
				indexes[key] = index
			}
			row = Row{cell.At, index, series[index], counts}
			visit(&row)
		})
	})
}

func ceil(t time.Time) int64 { return t.Add(time.Second - 1).Unix() }

// Entry is a change made by hand.
type Entry struct {
	At       time.Time       `json:"at"`
	Action   Action          `json:"action"`
	Provider string          `json:"provider,omitempty"`
	Consumer policy.Consumer `json:"consumer,omitzero"`
	// Amount is the new use, or the top-up, and Previous the use or the limit before.
	Amount   amount.Amount `json:"amount"`
	Previous amount.Amount `json:"previous"`
	wire.Signature
}

// Action is the kind of an Entry.
type Action string

// The actions.
const (
	SetUsed Action = "used"
	TopUp   Action = "top_up"
	Pause   Action = "pause"
	Resume  Action = "resume"
)

// Enter adds the entry to a ledger's history.
func (e Entry) Enter(l *ledger.Ledger) {
	text, _ := json.Marshal(e) // every field can be marshalled
	l.Enter(e.At, text)
}

// Entries returns the changes made by hand within a period, oldest first.
func Entries(a Archive, period window.Window) ([]Entry, error) {
	var cells []ledger.Cell
	err := a.Scan(ledger.Entries, period.Start.Unix(), ceil(period.End), func(cell ledger.Cell) error {
		if cell.Value != "" {
			cells = append(cells, cell)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(cells))
	for i, cell := range cells {
		if err := json.Unmarshal([]byte(cell.Value), &entries[i]); err != nil {
			return nil, fmt.Errorf("an entry in the log of adjustments is damaged: %w", err)
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.At.Compare(b.At) })
	return entries, nil
}
