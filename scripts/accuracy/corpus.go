package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cupo-dev/cupo/shared/classify"
)

type corpus struct {
	name    string
	bots    bool
	samples []sample
}

type sample struct {
	agent   string
	group   classify.Group // empty unless the source's category is one that we score
	heldOut bool
}

var groupsByCategory = map[string]classify.Group{
	"Search bot":         classify.Search,
	"AI Agent":           classify.AI,
	"AI Assistant":       classify.AI,
	"AI Data Scraper":    classify.AI,
	"AI Search Crawler":  classify.AI,
	"Site Monitor":       classify.Monitor,
	"Feed Fetcher":       classify.Feed,
	"Feed Reader":        classify.Feed,
	"Social Media Agent": classify.Preview,
}

func readCorpora(dir string) ([]corpus, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var corpora []corpus
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name()))
		c := corpus{name: name, bots: strings.HasSuffix(name, "-bots")}
		if !c.bots && !strings.HasSuffix(name, "-people") {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(content)) {
			if line = strings.TrimRight(line, "\r\n"); line != "" {
				c.samples = append(c.samples, parseSample(line))
			}
		}
		corpora = append(corpora, c)
	}
	if len(corpora) == 0 {
		return nil, fmt.Errorf("%s has no file named NAME-bots or NAME-people", dir)
	}
	return corpora, nil
}

// parseSample reads "agent" or "agent<TAB>name<TAB>category". The split goes by the
// agent's hash, so a string that is in several corpora is held out of all or none.
func parseSample(line string) sample {
	agent, labels, _ := strings.Cut(line, "\t")
	_, category, _ := strings.Cut(labels, "\t")
	return sample{agent, groupsByCategory[category], sha256.Sum256([]byte(agent))[0]%3 == 0}
}
