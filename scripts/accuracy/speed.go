package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/x-way/crawlerdetect"

	"github.com/cupo-dev/cupo/shared/classify"
)

// printSpeed times one pass over the log's agents, in order, with nothing cached.
func printSpeed(logPath string) error {
	content, err := os.ReadFile(logPath)
	if err != nil {
		return err
	}
	var agents []string
	for line := range strings.Lines(string(content)) {
		if fields := strings.Split(line, `"`); len(fields) > 5 {
			agents = append(agents, fields[5])
		}
	}
	if len(agents) == 0 {
		return fmt.Errorf("%s has no line in combined log format", logPath)
	}

	classifier := classify.New(nil)
	ours := timePass("cupo", agents, func(agent string) bool { return classifier.Classify(agent).IsCrawler() })
	theirs := timePass("crawlerdetect", agents, crawlerdetect.IsCrawler)
	fmt.Printf("From a cold cache, cupo is %.0f times as fast.\n", float64(theirs)/float64(ours))
	return nil
}

func timePass(name string, agents []string, isCrawler func(string) bool) time.Duration {
	runtime.GC()
	var crawlers share
	start := time.Now()
	for _, agent := range agents {
		crawlers.count(isCrawler(agent))
	}
	elapsed := time.Since(start)
	fmt.Printf("%-14s %10v an agent, crawlers %v\n", name, elapsed/time.Duration(len(agents)), crawlers)
	return elapsed
}
