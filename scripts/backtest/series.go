package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
)

type point struct {
	at    time.Time
	value float64
}

// A series is in order of time.
type series []point

func readSeries(path string) (series, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.FieldsPerRecord = -1
	rows, err := reader.ReadAll()
	if err != nil {
		return nil, err
	}
	var s series
	for i, row := range rows {
		p, err := parsePoint(row)
		switch {
		case err == nil:
			s = append(s, p)
		case len(s) > 0 && strings.TrimSpace(strings.Join(row, "")) != "":
			return nil, fmt.Errorf("%s, row %d: %w", path, i+1, err)
		}
	}
	slices.SortStableFunc(s, func(a, b point) int { return a.at.Compare(b.at) })
	if len(s) == 0 || s.end().Sub(s[0].at) < warmUp+2*day {
		return nil, fmt.Errorf("%s needs at least 30 days of timestamp,value rows, such as 2026-08-20 06:30:00,120", path)
	}
	return s, nil
}

func parsePoint(row []string) (point, error) {
	if len(row) < 2 {
		return point{}, errors.New("needs a timestamp and a value")
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(row[1]), 64)
	if err != nil || !(value >= 0 && value <= 1e9) {
		return point{}, fmt.Errorf("%q is not a number from 0 to 1,000,000,000", row[1])
	}
	text := strings.Replace(strings.Trim(row[0], " \ufeff"), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.Parse(layout, text); err == nil {
			return point{at.UTC(), value}, nil
		}
	}
	return point{}, fmt.Errorf("%q is not a time such as 2026-08-20 06:30:00", row[0])
}

func (s series) end() time.Time { return s[len(s)-1].at }

// between returns the points from one time up to, but not including, another.
func (s series) between(from, to time.Time) series {
	index := func(t time.Time) int { return sort.Search(len(s), func(i int) bool { return !s[i].at.Before(t) }) }
	return s[index(from):index(to)]
}

func (s series) total() (sum float64) {
	for _, p := range s {
		sum += p.value
	}
	return sum
}

// reaches returns when the running total first reaches an amount, or zero.
func (s series) reaches(amount float64) time.Time {
	for _, p := range s {
		if amount -= p.value; amount <= 0 {
			return p.at
		}
	}
	return time.Time{}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
