package report

import (
	"github.com/cupo-dev/cupo/shared/history"
	"github.com/cupo-dev/cupo/shared/tally"
	"github.com/cupo-dev/cupo/shared/window"
)

// A reader takes the rows of one series. It is made once for each series, so
// that a row costs no look-up.
type reader func(start int64, counts *tally.Tally)

func (b *builder) scan(period window.Window) error {
	var readers []reader
	return history.Rows(b.Archive, period, func(row *history.Row) {
		if row.Index == len(readers) {
			readers = append(readers, b.readerOf(row.Series))
		}
		if read := readers[row.Index]; read != nil {
			read(row.Start, row.Counts)
		}
	})
}

func (b *builder) readerOf(series *tally.Series) reader {
	if series.Provider == "" {
		return b.site.readerOf(series)
	}
	if a := b.accounts[series.Provider]; a != nil {
		return a.readerOf(series)
	}
	return nil
}

// A total is one series over the period.
type total struct {
	*tally.Series
	counts tally.Tally
	// last is the Unix time of the latest event, and lastGrant that of the latest
	// hour with a granted call. Either may be outside the period.
	last, lastGrant int64
}

// entry returns the value under a key, making it if need be.
func entry[K comparable, V any](m map[K]*V, key K) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}
