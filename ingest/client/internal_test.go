package client

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/cupo-dev/cupo/shared/wire"
)

func TestTheBreakerLetsOneTrialThrough(t *testing.T) {
	var b breaker
	now := time.Unix(0, 0)
	for range failuresToTrip {
		if !b.admits(now) {
			t.Fatal("it tripped early")
		}
		b.record(false, now)
	}
	later := now.Add(trialInterval)
	if b.admits(now) || !b.admits(later) || b.admits(later) {
		t.Error("want one trial, after the interval")
	}
	if b.record(true, later); !b.admits(later) {
		t.Error("it stayed open after a success")
	}
}

func TestTheQueueIsBounded(t *testing.T) {
	var log bytes.Buffer
	o := &outbox{service: &service{log: slog.New(slog.NewTextHandler(&log, nil))}}
	for range 1100 {
		o.add(&wire.Settle{Call: wire.Call{URL: strings.Repeat("x", wire.MaxURL)}})
	}
	if o.bytes > maxQueuedBytes || !strings.Contains(log.String(), "full") {
		t.Errorf("holds %d bytes, and logged %q", o.bytes, log.String())
	}
	if size := len(bytes.Join(o.nextBatch(), nil)); size == 0 || size > wire.MaxBatchBody {
		t.Errorf("a batch of %d bytes", size)
	}
}

func TestMayBePerson(t *testing.T) {
	for userAgent, want := range map[string]bool{
		"Mozilla/5.0 (Linux; Android 12; CUBOT X50) AppleWebKit/537.36 Chrome/120.0.0.0 Mobile Safari/537.36": true,
		"Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) Mobile/15E148 Instagram 300.0":                true,
		"Mozilla/5.0 (compatible; MSIE 10.0; Windows NT 6.1)":                                                 true,
		"Mozilla/5.0 (compatible; Yeti/1.1)":                                                                  false,
		"Mozilla/5.0 AppleWebKit/537.36 GPTBot/1.2":                                                           false,
		"curl/8.5.0": false,
	} {
		if mayBePerson(userAgent) != want {
			t.Errorf("%s: want %v", userAgent, want)
		}
	}
}
