package kv

import (
	"math"
	"slices"
	"time"

	"github.com/cupo-dev/cupo/shared/engine"
	"github.com/cupo-dev/cupo/shared/history"
	"github.com/cupo-dev/cupo/shared/ledger"
)

// copyState is what KV is known to hold, from this process's writes and reads.
type copyState struct {
	versions map[ledger.Address]int64
	// ledger is what a restore would arrive at.
	ledger *ledger.Ledger
	// at is the time of the latest snapshot, and outlook what the Worker would answer from.
	at      time.Time
	outlook *engine.Outlook
	// own is whether this process has written.
	own bool
}

func newCopyState() copyState {
	return copyState{versions: map[ledger.Address]int64{}, ledger: ledger.New("kv")}
}

func (c *copyState) learn(s *snapshot) {
	for _, cell := range c.unknown(s.cells) {
		c.versions[cell.Address] = cell.Version
		c.ledger.Merge(cell)
	}
	if !s.At.After(c.at) {
		return
	}
	// Two nodes with different policies must not overturn each other's verdicts for ever.
	if c.at = s.At; s.Verdicts != nil && !c.own {
		c.outlook = s.Verdicts.Outlook
	}
}

// unknown returns the cells that KV is not known to hold.
func (c *copyState) unknown(cells []ledger.Cell) []ledger.Cell {
	return slices.DeleteFunc(slices.Clone(cells), func(cell ledger.Cell) bool { return cell.Version <= c.versions[cell.Address] })
}

// lacksNews reports whether any of the cells is worth a write. Some change just
// because the service runs, or because strangers send paths.
func (c *copyState) lacksNews(cells []ledger.Cell) bool {
	return slices.ContainsFunc(c.unknown(cells), func(cell ledger.Cell) bool {
		return cell.Kind != ledger.Presence && cell.Kind != ledger.PageSheets && !isRation(cell)
	})
}

// openCells returns what belongs under a node's key.
func (m *Mirror) openCells(now time.Time) ([]ledger.Cell, error) {
	archive := m.store.Archive()
	// History first: the counts, read later, then include all that it does.
	cells, err := collect(nil, archive, m.shelf.since.Unix(), math.MaxInt64, historyKinds...)
	if err == nil {
		// There can be thousands of counters of past seconds and minutes, and only open ones matter.
		cells, err = collect(cells, archive, now.Add(engine.ShortKeep).Unix(), math.MaxInt64, ledger.Counts)
	}
	if err == nil {
		cells, err = collect(cells, archive, now.Unix(), math.MaxInt64, ledger.Notes)
	}
	return slices.DeleteFunc(cells, func(cell ledger.Cell) bool { return cell.Name == string(unrestoredKey[:]) }), err
}

var historyKinds = []ledger.Kind{ledger.Presence, ledger.Entries, ledger.PageSheets, ledger.Sheets}

// collect appends the cells of some kinds with from <= At < to.
func collect(cells []ledger.Cell, archive history.Archive, from, to int64, kinds ...ledger.Kind) ([]ledger.Cell, error) {
	for _, kind := range kinds {
		err := archive.Scan(kind, from, to, func(cell ledger.Cell) error {
			cells = append(cells, cell)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return cells, nil
}
