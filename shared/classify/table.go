package classify

import (
	_ "embed"
	"encoding/csv"
	"fmt"
	"strings"
	"sync"
)

//go:embed crawlers.csv
var crawlersCSV string

// Crawler is a row of the built-in table. Its slices are shared: do not change them.
type Crawler struct {
	Name     string
	Operator string
	Group    Group
	// DNSSuffixes are the domains under which the operator names its addresses.
	DNSSuffixes []string
	// RangeURLs are the documents in which the operator lists its addresses.
	RangeURLs []string

	tokens []string
}

// Lookup returns the row for a crawler's name, in any letter case.
func Lookup(name string) (Crawler, bool) {
	crawler, ok := crawlersByName()[strings.ToLower(name)]
	return crawler, ok
}

var crawlersByName = sync.OnceValue(func() map[string]Crawler {
	byName := make(map[string]Crawler, len(crawlers()))
	for _, crawler := range crawlers() {
		byName[strings.ToLower(crawler.Name)] = crawler
	}
	return byName
})

var crawlers = sync.OnceValue(func() []Crawler {
	reader := csv.NewReader(strings.NewReader(crawlersCSV))
	reader.Comment = '#'
	reader.FieldsPerRecord = -1
	records, err := reader.ReadAll()
	if err != nil {
		panic(fmt.Errorf("embedded crawlers.csv: %w", err))
	}
	table := make([]Crawler, len(records))
	for i, record := range records {
		var columns [6]string
		copy(columns[:], record)
		if columns[3] == "" {
			columns[3] = strings.ToLower(columns[0])
		}
		table[i] = Crawler{
			Name:        columns[0],
			Operator:    columns[1],
			Group:       Group(columns[2]),
			tokens:      splitList(columns[3]),
			DNSSuffixes: splitList(columns[4]),
			RangeURLs:   splitList(columns[5]),
		}
	}
	return table
})

func splitList(column string) []string {
	if column == "" {
		return nil
	}
	return strings.Split(column, "|")
}
