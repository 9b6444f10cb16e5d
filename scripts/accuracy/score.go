package main

import (
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/x-way/crawlerdetect"

	"github.com/cupo-dev/cupo/shared/classify"
)

type share struct{ hits, total int }

func (s *share) count(hit bool) {
	s.total++
	if hit {
		s.hits++
	}
}

func (s share) String() string {
	if s.total == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f%% (%d/%d)", 100*float64(s.hits)/float64(s.total), s.hits, s.total)
}

type row struct{ tuning, heldOut, peer share }

func (r *row) count(s sample, hit bool) {
	if s.heldOut {
		r.heldOut.count(hit)
	} else {
		r.tuning.count(hit)
	}
}

func printAccuracy(corpora []corpus) error {
	classifier := classify.New(nil)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	printRow := func(label string, r row) { fmt.Fprintf(table, "%s\t%v\t%v\t%v\n", label, r.tuning, r.heldOut, r.peer) }

	for _, bots := range []bool{true, false} {
		title := "People called crawlers"
		if bots {
			title = "Bots found"
		}
		fmt.Fprintf(table, "\t\t\t\n%s\ttuning\theld out\tcrawlerdetect, held out\n", title)
		var all row
		for _, c := range corpora {
			if c.bots == bots {
				printRow(c.name, scoreClass(classifier, c, &all))
			}
		}
		printRow("all", all)
	}

	fmt.Fprint(table, "\t\t\t\nRight group\ttuning\theld out\t\n")
	var all row
	for _, group := range classify.Groups {
		if r := scoreGroup(classifier, corpora, group, &all); r != (row{}) {
			printRow(string(group), r)
		}
	}
	printRow("all", all)
	return table.Flush()
}

func scoreClass(classifier *classify.Classifier, c corpus, all *row) (r row) {
	for _, s := range c.samples {
		flagged := classifier.Classify(s.agent).IsCrawler()
		r.count(s, flagged)
		all.count(s, flagged)
		if s.heldOut {
			flagged = crawlerdetect.IsCrawler(s.agent)
			r.peer.count(flagged)
			all.peer.count(flagged)
		}
	}
	return r
}

func scoreGroup(classifier *classify.Classifier, corpora []corpus, group classify.Group, all *row) (r row) {
	for _, c := range corpora {
		for _, s := range c.samples {
			if s.group == group {
				right := classifier.Classify(s.agent).Group == group
				r.count(s, right)
				all.count(s, right)
			}
		}
	}
	return r
}

func printTuningErrors(corpora []corpus) {
	classifier := classify.New(nil)
	for _, c := range corpora {
		for _, s := range c.samples {
			got := classifier.Classify(s.agent)
			if !s.heldOut && (got.IsCrawler() != c.bots || s.group != "" && got.Group != s.group) {
				fmt.Printf("%s\t%s\t%s\t%s\t%s\n", c.name, s.group, got.Group, got.Name, s.agent)
			}
		}
	}
}
