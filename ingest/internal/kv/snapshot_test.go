package kv

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cupo-dev/cupo/shared/history"
	"github.com/cupo-dev/cupo/shared/ledger"
	"github.com/cupo-dev/cupo/shared/pack"
	"github.com/cupo-dev/cupo/shared/pagepath"
	"github.com/cupo-dev/cupo/shared/tally"
	"github.com/cupo-dev/cupo/shared/window"
)

func sampleCells() []ledger.Cell {
	l := ledger.New("writer")
	l.Add(ledger.Counter{Name: "weather/day", Expires: midnight.Unix()}, units(4))
	l.Tally(midnight, &tally.Series{Book: tally.Spend, Provider: "weather"}, &tally.Tally{tally.Charged: 4000})
	l.Put(ledger.Notes, ledger.KeyOf("note"), []byte{0xff, 0}, midnight, ledger.Forever)
	l.Attend(window.Window{Start: midnight, End: midnight.Add(ledger.MaxPresence)})
	history.Entry{At: midnight, Action: history.TopUp, Signature: signed}.Enter(l)
	return l.Drain(nil)
}

func TestASnapshotIsReadAsItWasWritten(t *testing.T) {
	value, err := snapshot{At: midnight, Closed: true, cells: sampleCells()}.encode()
	if err != nil {
		t.Fatal(err)
	}
	if s, err := decode(value); err != nil || !slices.Equal(s.cells, sampleCells()) || !s.Closed || !s.At.Equal(midnight) {
		t.Errorf("read %+v, %v", s, err)
	}
}

func TestOneBadCellSpoilsItsSnapshot(t *testing.T) {
	cell := func(kind ledger.Kind, value []byte) ledger.Cell {
		return ledger.Cell{Address: ledger.Address{Kind: kind, At: 1000, Name: "x", Writer: "w"}, Version: 1, Value: string(value)}
	}
	for name, bad := range map[string]ledger.Cell{
		"a count that would overflow": cell(ledger.Counts, pack.Int(nil, 1<<62)),
		"a sheet cut short":           cell(ledger.Sheets, pack.Int(nil, 50)),
		"an entry that is not JSON":   cell(ledger.Entries, []byte("{")),
		"a presence that runs back":   cell(ledger.Presence, pack.Int(nil, 1)),
		"a note with a short key":     cell(ledger.Notes, nil),
		"a kind that never travels":   cell(ledger.Grants, nil),
		"an unknown kind":             cell(200, nil),
	} {
		value, _ := snapshot{cells: append(sampleCells(), bad)}.encode()
		if _, err := decode(value); err == nil || !strings.Contains(err.Error(), "cell 6 is damaged") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// FuzzReadCells checks that whatever is let in can be merged and reported.
func FuzzReadCells(f *testing.F) {
	for _, cell := range sampleCells() {
		f.Add(string(pack.String(appendVersion(nil, cell), cell.Value)))
	}
	f.Fuzz(func(t *testing.T, packed string) {
		cells, _ := readCells(packed)
		l, archive := ledger.New("reader"), &history.Memory{}
		for _, cell := range cells {
			l.Merge(cell)
		}
		archive.Save(cells)
		always := window.Window{End: ledger.Forever}
		if err := history.Rows(archive, always, func(*history.Row) {}); err != nil {
			t.Error(err)
		}
		if _, err := history.Entries(archive, always); err != nil {
			t.Error(err)
		}
	})
}

func TestAnExpressionMatchesWhatItsPatternDoes(t *testing.T) {
	path := func(t *rapid.T, segments ...string) string {
		return "/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(segments), 0, 4).Draw(t, "segments"), "/")
	}
	rapid.Check(t, func(t *rapid.T) {
		pattern, err := pagepath.ParsePattern(path(t, "a", "ñ", "a.b", "(a)+", "*", "a*", "*.b", "**"))
		if err != nil {
			t.Fatal(err)
		}
		for range 20 {
			page := path(t, "a", "ñ", "a.b", "axb", "(a)+")
			if got := regexp.MustCompile(expression(pattern.String())).MatchString(strings.TrimSuffix(page, "/")); got != pattern.Match(page) {
				t.Fatalf("%v on %s gives %v", pattern, page, got)
			}
		}
	})
}
