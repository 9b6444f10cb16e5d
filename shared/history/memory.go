package history

import (
	"slices"
	"sort"
	"time"

	"github.com/cupo-dev/cupo/shared/ledger"
)

// Memory is an Archive for a run that stores nothing, such as a replay. It keeps
// only history, and is not safe for concurrent use.
type Memory struct {
	// cells holds each kind in order of address.
	cells [ledger.Counts][]ledger.Cell
}

// Save keeps the cells that are history and newer than what it has.
func (m *Memory) Save(cells []ledger.Cell) {
	for _, cell := range cells {
		if !cell.Kind.IsHistory() {
			continue
		}
		kept := m.cells[cell.Kind]
		i, found := slices.BinarySearchFunc(kept, cell, func(a, b ledger.Cell) int { return a.Compare(b.Address) })
		if !found {
			m.cells[cell.Kind] = slices.Insert(kept, i, cell)
		} else if cell.Version > kept[i].Version {
			kept[i] = cell
		}
	}
}

// Prune drops the cells of one kind that are past their retention.
func (m *Memory) Prune(kind ledger.Kind, now time.Time) {
	m.cells[kind] = slices.Delete(m.cells[kind], 0, m.search(kind, now.Add(-kind.Retention()).Unix()))
}

// Scan implements Archive.
func (m *Memory) Scan(kind ledger.Kind, from, to int64, visit func(ledger.Cell) error) error {
	for _, cell := range m.cells[kind][m.search(kind, from):] {
		if cell.At >= to {
			break
		}
		if err := visit(cell); err != nil {
			return err
		}
	}
	return nil
}

func (m *Memory) search(kind ledger.Kind, at int64) int {
	return sort.Search(len(m.cells[kind]), func(i int) bool { return m.cells[kind][i].At >= at })
}
