package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/cupo-dev/cupo/shared/wire"
)

const (
	maxQueuedBytes = 16 << 20
	maxBatchBytes  = wire.MaxBatchBody / 2
	// linger lets the settlements of a busy program share a request.
	linger     = 10 * time.Millisecond
	retryDelay = time.Second
)

// outbox delivers settlements in order, and keeps each until Cupo has taken it.
// Past maxQueuedBytes, new ones are dropped and logged.
type outbox struct {
	service *service
	logFull rate.Sometimes
	// filled and hurry wake the sender: for a new settlement, and to cut a wait short.
	filled, hurry chan struct{}
	running       context.Context
	stop          context.CancelFunc

	mu       sync.Mutex
	queue    [][]byte
	bytes    int
	sent     int           // how many have left the queue, ever
	progress chan struct{} // closed and replaced whenever sent grows
}

func startOutbox(s *service) *outbox {
	o := &outbox{
		service:  s,
		logFull:  rate.Sometimes{Interval: time.Minute},
		filled:   make(chan struct{}, 1),
		hurry:    make(chan struct{}, 1),
		progress: make(chan struct{}),
	}
	o.running, o.stop = context.WithCancel(context.Background())
	go o.run()
	return o
}

func (o *outbox) stopped() bool { return o.running.Err() != nil }

func (o *outbox) add(s *wire.Settle) {
	item, _ := json.Marshal(s) // nothing in it can fail to encode
	o.mu.Lock()
	fits := o.bytes+len(item) <= maxQueuedBytes
	if fits {
		o.queue, o.bytes = append(o.queue, item), o.bytes+len(item)
	}
	o.mu.Unlock()
	if !fits {
		o.logFull.Do(func() {
			o.service.log.Error("The queue of unreported spend is full. Further calls go uncounted until Cupo is back.")
		})
	}
	signal(o.filled)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// flush waits for what is queued now, not for what is added meanwhile.
func (o *outbox) flush(ctx context.Context) error {
	o.mu.Lock()
	goal := o.sent + len(o.queue)
	o.mu.Unlock()
	for {
		o.mu.Lock()
		left, progress := goal-o.sent, o.progress
		o.mu.Unlock()
		if left <= 0 {
			return nil
		}
		signal(o.hurry)
		select {
		case <-progress:
		case <-ctx.Done():
			return fmt.Errorf("cupo: %d calls are not reported: %w", left, ctx.Err())
		case <-o.running.Done():
			return ErrClosed
		}
	}
}

func (o *outbox) run() {
	for {
		select {
		case <-o.filled:
		case <-o.running.Done():
			return
		}
		o.pause(linger)
		for batch := o.nextBatch(); len(batch) > 0 && !o.stopped(); batch = o.nextBatch() {
			if !o.deliver(batch) {
				o.pause(retryDelay)
			}
		}
	}
}

func (o *outbox) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-o.hurry:
	case <-o.running.Done():
	}
}

func (o *outbox) nextBatch() [][]byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	count := 0
	for bytes := 0; count < min(len(o.queue), wire.MaxBatch) && bytes < maxBatchBytes; count++ {
		bytes += len(o.queue[count])
	}
	return o.queue[:count]
}

// deliver goes past the breaker, so that it is the outbox that finds Cupo back.
func (o *outbox) deliver(batch [][]byte) bool {
	err := o.service.settle(o.running, batch)
	rejected, _ := errors.AsType[*rejection](err)
	invalid := rejected != nil && rejected.ofBody()
	switch {
	case invalid && len(batch) > 1:
		// One bad settlement fails its whole batch. Halving finds it, and saves the rest.
		half := len(batch) / 2
		return o.deliver(batch[:half]) && o.deliver(batch[half:])
	case invalid, err == nil:
		o.remove(len(batch))
		return true
	default:
		return false
	}
}

func (o *outbox) remove(count int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, item := range o.queue[:count] {
		o.bytes -= len(item)
	}
	clear(o.queue[:count])
	o.queue, o.sent = o.queue[count:], o.sent+count
	close(o.progress)
	o.progress = make(chan struct{})
}
