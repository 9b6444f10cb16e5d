// Package ledger is the state that decisions are made on: counters, a few
// kinds of record, and the open hour of history. It lives in memory, knows no
// policy, and hands every change to a store as a Cell.
//
// Each process is a writer with its own part of every counter, and a counter's
// value is the sum of the parts. So state from a disk, from Redis or from
// Workers KV merges by one rule, exactly once however often it arrives.
package ledger

import "time"

// Ledger holds one node's view of the state. It is not safe for concurrent use.
//
// Memory is bounded by each Kind's Capacity, each series' Cap, and the number
// of limits and budgets.
type Ledger struct {
	writer  string
	version int64

	counters map[Counter]*count
	tables   [kinds][shards]table
	folios   map[folioKey]*folio
	retired  totals
	presence presence
	entries  int

	changedCounts []*count
	changedSheets []*sheet
	changedCells  []Cell
	mustCommit    bool

	scratch bool
	nodes   int
	// attempt is nil, or points at lastAttempt, whose memory each one reuses.
	attempt     *attempt
	lastAttempt attempt
	buffer      []byte
}

// New returns an empty ledger. No two processes may ever share a writer name.
func New(writer string) *Ledger {
	return &Ledger{
		writer:   writer,
		counters: map[Counter]*count{},
		folios:   map[folioKey]*folio{},
		retired:  totals{},
	}
}

// NewScratch returns a ledger for decisions that nobody will store or report: it
// keeps no history, and has nothing to drain.
func NewScratch() *Ledger {
	l := New("")
	l.scratch = true
	return l
}

// Writer returns the name on this ledger's own cells.
func (l *Ledger) Writer() string { return l.writer }

// Version is below that of every change that the ledger has yet to make to its own cells.
func (l *Ledger) Version() int64 { return l.version }

// Drain appends the cells that changed since the last call.
func (l *Ledger) Drain(cells []Cell) []Cell {
	l.version++
	for _, c := range l.changedCounts {
		cells = append(cells, l.drainCount(c))
	}
	for _, s := range l.changedSheets {
		cells = append(cells, l.drainSheet(s))
	}
	cells = append(cells, l.changedCells...)
	l.changedCounts, l.changedSheets, l.changedCells = l.changedCounts[:0], l.changedSheets[:0], l.changedCells[:0]
	return cells
}

// Backlog is roughly how many cells Drain would return.
func (l *Ledger) Backlog() int {
	return len(l.changedCounts) + len(l.changedSheets) + len(l.changedCells)
}

// Merge takes in a cell from a disk or another node, unless it knows a newer
// one. History is ignored: reports read it from the store.
func (l *Ledger) Merge(cell Cell) {
	switch {
	case cell.Kind == Counts:
		l.mergeCount(cell)
	case cell.Kind.IsRecord() && cell.Kind < kinds:
		l.mergeRecord(cell)
	}
}

// RequireCommit marks the operation in progress as one whose reply must wait
// until every change so far is stored.
func (l *Ledger) RequireCommit() { l.mustCommit = true }

// TakeCommitRequirement reports whether the last operation must wait for the
// store, and clears the mark.
func (l *Ledger) TakeCommitRequirement() bool {
	must := l.mustCommit
	l.mustCommit = false
	return must
}

// Tidy forgets what has expired. Call it about once a minute.
func (l *Ledger) Tidy(now time.Time) {
	for counter, c := range l.counters {
		if counter.Expires < now.Unix() && !c.changed {
			delete(l.counters, counter)
		}
	}
	for kind := range l.tables {
		for shard := range shards {
			l.tables[kind][shard].tidy(now.Unix())
		}
	}
	l.retireFolios(now)
}
