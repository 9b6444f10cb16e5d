package ledger

import (
	"time"

	"github.com/cupo-dev/cupo/shared/pack"
	"github.com/cupo-dev/cupo/shared/window"
)

// MaxPresence is the longest stretch that one cell of Presence covers, so a
// reader knows how far back to look.
const MaxPresence = 25 * time.Hour

type presence struct {
	name string
	window.Window
}

// Attend records that this node was counting throughout a stretch of time.
// Time that no node attended is a gap in the report, never a zero.
func (l *Ledger) Attend(stretch window.Window) {
	p := &l.presence
	if l.attempt != nil {
		before := *p
		l.attempt.onUndo(func() { *p = before })
	}
	continues := p.name != "" && !stretch.Start.Before(p.Start) && !stretch.Start.After(p.End)
	if !continues || stretch.End.Sub(p.Start) > MaxPresence {
		*p = presence{l.nextName(), stretch}
	}
	if stretch.End.After(p.End) {
		p.End = stretch.End
	}
	l.version++
	address := Address{Presence, p.Start.Unix(), p.name, l.writer}
	l.changedCells = append(l.changedCells, Cell{address, l.version, string(pack.Int(nil, p.End.Unix()))})
}

// Stretch reads a cell of Presence.
func Stretch(cell Cell) window.Window {
	r := pack.NewReader(cell.Value)
	return window.Window{Start: time.Unix(cell.At, 0), End: time.Unix(r.Int(), 0)}
}

// Enter adds a change made by hand to the history.
func (l *Ledger) Enter(now time.Time, entry []byte) {
	l.version++
	cell := Cell{Address{Entries, now.Unix(), l.nextName(), l.writer}, l.version, string(entry)}
	l.changedCells = append(l.changedCells, cell)
	l.RequireCommit()
}
