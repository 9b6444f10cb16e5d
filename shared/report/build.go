package report

import (
	"github.com/cupo-dev/cupo/shared/history"
	"github.com/cupo-dev/cupo/shared/tally"
	"github.com/cupo-dev/cupo/shared/window"
	"github.com/cupo-dev/cupo/shared/wire"
)

// Build makes a report.
func Build(in Input) (*Report, error) {
	s := in.Standing
	r := &Report{GeneratedAt: s.At, Providers: map[string]*Provider{}, Traffic: map[wire.Class]*Traffic{}, Gaps: []Gap{}, Status: in.Status}
	for _, class := range wire.Classes {
		r.Traffic[class] = &Traffic{}
	}
	for _, standing := range s.Providers {
		p := &Provider{Unit: standing.Provider.Unit, ByClass: map[wire.Class]*Spend{}}
		for _, class := range wire.Classes {
			p.ByClass[class] = &Spend{}
		}
		for _, g := range standing.Limits {
			p.Limits = append(p.Limits, Limit{g.Per, g.Max, g.Used, g.Remaining(), g.Window.End})
		}
		r.Providers[standing.Provider.Name] = p
	}
	span := in.Period.span
	if span.Start.IsZero() {
		span = window.Days(s.Policy.Location).At(s.At)
	}
	err := history.Rows(in.Archive, span, func(row *history.Row) {
		if p := r.Providers[row.Series.Provider]; p != nil && row.Series.Book == tally.Spend {
			p.Spent += row.Counts.Spent()
			p.ByClass[row.Series.Class].Spent += row.Counts.Spent()
			p.ByClass[row.Series.Class].Refused += row.Counts[tally.Refused]
		} else if row.Series.Book == tally.Traffic {
			t := r.Traffic[row.Series.Class]
			t.Visits += row.Counts[tally.Count]
			t.Views += row.Counts[tally.Views]
			t.Refused += row.Counts[tally.Refused]
		}
	})
	return r, err
}
