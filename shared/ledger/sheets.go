package ledger

import (
	"strconv"
	"time"

	"github.com/cupo-dev/cupo/shared/tally"
)

// rowsPerSheet keeps a sheet small enough to rewrite in every commit, and large
// enough that a year of history is few cells.
const rowsPerSheet = 16

// A folio is this writer's rows for one hour, or by page for one day.
type folio struct {
	folioKey
	rows  map[string]*row
	pools map[tally.Pool]int
	// open is the sheet with room. Busy and quiet books fill separate sheets.
	open map[tally.Book]*sheet
	// used is whether the folio was written since the last Tidy, and unsaved
	// how many of its sheets wait for Drain.
	used    bool
	unsaved int
}

type folioKey struct {
	kind  Kind
	start int64
}

type sheet struct {
	folio   *folio
	name    string
	rows    []*row
	changed bool
}

type row struct {
	key    string
	sheet  *sheet
	counts tally.Tally
}

type totals map[tally.Series]*tally.Tally

// Tally adds counts to a series in the history of the hour, or for a book by
// page the day, that begins at start.
func (l *Ledger) Tally(start time.Time, series *tally.Series, counts *tally.Tally) {
	if l.scratch {
		return
	}
	key := folioKey{Sheets, start.Unix()}
	if series.Book.ByPage() {
		key.kind = PageSheets
	}
	f := l.folios[key]
	if f == nil {
		f = &folio{folioKey: key, rows: map[string]*row{}, pools: map[tally.Pool]int{}, open: map[tally.Book]*sheet{}}
		l.folios[key] = f
	}
	f.used = true

	r := l.findRow(f, series)
	if l.attempt != nil {
		l.attempt.saveRow(r)
	}
	r.counts.Add(counts)
	l.changeSheet(r.sheet)
}

func (l *Ledger) findRow(f *folio, series *tally.Series) *row {
	l.buffer = series.AppendKey(l.buffer[:0])
	if r := f.rows[string(l.buffer)]; r != nil {
		return r
	}
	pool, most := series.Cap()
	if f.pools[pool] >= most {
		overflow := series.Overflow()
		l.buffer = overflow.AppendKey(l.buffer[:0])
		if r := f.rows[string(l.buffer)]; r != nil {
			return r
		}
	}
	f.pools[pool]++

	s := f.open[series.Book]
	if s == nil || len(s.rows) == rowsPerSheet {
		s = &sheet{folio: f, name: l.nextName()}
		f.open[series.Book] = s
	}
	r := &row{key: string(l.buffer), sheet: s}
	s.rows = append(s.rows, r)
	f.rows[r.key] = r
	return r
}

// nextName names a cell of history. Names are never reused, so an hour that was
// retired from memory can take late rows on a new sheet.
func (l *Ledger) nextName() string {
	l.entries++
	return strconv.FormatInt(int64(l.entries), 36)
}

func (l *Ledger) changeSheet(s *sheet) {
	if !s.changed {
		s.changed = true
		s.folio.unsaved++
		l.changedSheets = append(l.changedSheets, s)
	}
}

func (l *Ledger) drainSheet(s *sheet) Cell {
	s.changed = false
	s.folio.unsaved--
	l.buffer = l.buffer[:0]
	for _, r := range s.rows {
		if r.counts != (tally.Tally{}) {
			l.buffer = tally.AppendRow(l.buffer, s.folio.start, r.key, &r.counts)
		}
	}
	return Cell{Address{s.folio.kind, s.folio.start, s.name, l.writer}, l.version, string(l.buffer)}
}

// retireFolios frees the folios of past periods, once they are drained and idle.
func (l *Ledger) retireFolios(now time.Time) {
	for key, f := range l.folios {
		longest := time.Hour
		if key.kind == PageSheets {
			longest = 25 * time.Hour
		}
		if !f.used && f.unsaved == 0 && now.Sub(time.Unix(key.start, 0)) > longest {
			l.retired.add(f)
			delete(l.folios, key)
		}
		f.used = false
	}
}

func (t totals) add(f *folio) {
	if f.kind != Sheets {
		return
	}
	for key, r := range f.rows {
		t.addRow(tally.ParseKey(key).Coarse(), &r.counts)
	}
}

func (t totals) addRow(series tally.Series, counts *tally.Tally) {
	if t[series] == nil {
		t[series] = new(tally.Tally)
	}
	t[series].Add(counts)
}

// Totals returns all that this process has tallied, by Coarse series and
// without the books by page. Each figure only ever grows.
func (l *Ledger) Totals() map[tally.Series]*tally.Tally {
	all := totals{}
	for series, counts := range l.retired {
		all.addRow(series, counts)
	}
	for _, f := range l.folios {
		all.add(f)
	}
	return all
}
