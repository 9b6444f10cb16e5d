package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/cupo-dev/cupo/shared/alert"
)

// cupo is the command that runs the binary.
type cupo []string

type event struct {
	At       time.Time `json:"at"`
	Op       string    `json:"op"`
	Provider string    `json:"provider,omitempty"`
	Cost     float64   `json:"cost,omitempty"`
	Period   string    `json:"period,omitempty"`
}

// spending settles each point, so that demand is recorded even past a limit.
func (s series) spending() (events []event) {
	for _, p := range s {
		if p.value > 0 {
			events = append(events, event{At: p.at, Op: "settle", Provider: "api", Cost: p.value})
		}
	}
	return events
}

// traced is a line of cupo replay --trace.
type traced struct {
	At    time.Time
	Op    string
	Alert *alert.Alert
	Reply struct {
		Providers map[string]struct {
			Limits []struct{ Projected float64 }
		}
	}
}

func (c cupo) replay(config string, events []event) ([]traced, error) {
	dir, err := os.MkdirTemp("", "backtest")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "cupo.toml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return nil, err
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.At.Compare(b.At) })
	var input bytes.Buffer
	for _, e := range events {
		if err := json.NewEncoder(&input).Encode(e); err != nil {
			return nil, err
		}
	}

	command := exec.Command(c[0], slices.Concat(c[1:], []string{"replay", "--config", path, "--trace"})...)
	command.Stdin, command.Stderr = &input, os.Stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("cupo replay: %w", err)
	}
	var lines []traced
	for text := range bytes.Lines(output) {
		var line traced
		if err := json.Unmarshal(text, &line); err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}
