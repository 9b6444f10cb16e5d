package view

import (
	"encoding/csv"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/cupo-dev/cupo/shared/report"
)

// writeCSV writes a row for each day, provider, class and team with any calls.
// A day without calls has one row, with zeros if it was measured and blanks if not.
func writeCSV(w io.Writer, r *report.Report) error {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(r.Providers)) {
		p := r.Providers[name]
		for i, day := range p.Days {
			before := len(rows)
			add := func(class, team, spent, granted, refused string) {
				rows = append(rows, []string{day.Date, inert(name), class, inert(team), spent, inert(p.Unit), granted, refused, string(day.Coverage)})
			}
			for _, line := range p.Lines {
				if u := line.Days[i]; u != (report.Usage{}) {
					spent := strconv.FormatFloat(u.Spent.Float(), 'f', -1, 64)
					add(string(line.Class), line.Team, spent, strconv.FormatInt(u.Granted, 10), strconv.FormatInt(u.Refused, 10))
				}
			}
			switch {
			case len(rows) > before, day.Coverage == report.Unborn:
			case day.Spent == nil:
				add("", "", "", "", "")
			default:
				add("", "", "0", "0", "0")
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return strings.Compare(a[0], b[0]) })
	header := []string{"day", "provider", "class", "team", "spent", "unit", "granted", "refused", "coverage"}
	return csv.NewWriter(w).WriteAll(slices.Insert(rows, 0, header))
}

// inert keeps a spreadsheet from reading text as a formula. Where the list
// separator is a semicolon, a cell may also start after one.
func inert(text string) string {
	var b strings.Builder
	starts := true
	for _, r := range printable(text) {
		if starts && strings.ContainsRune("=+-@＝＋－＠", r) {
			b.WriteByte('\'')
		}
		b.WriteRune(r)
		starts = r == ';' || starts && (r == '"' || unicode.IsSpace(r))
	}
	return b.String()
}
