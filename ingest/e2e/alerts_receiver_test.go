package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cupo-dev/cupo/ingest/internal/cupotest"
)

// A receiver is a webhook that keeps every request.
type receiver struct {
	t   *testing.T
	url string

	mu       sync.Mutex
	requests []received
}

type received struct {
	at     time.Time
	header http.Header
	cupotest.JSON
}

func (r received) is(what string) bool { return fmt.Sprint(r.Get("kind"), " ", r.Get("state")) == what }

// newReceiver answers 200, unless a function, given the request's number from 1, does otherwise.
func newReceiver(t *testing.T, answer func(nth int, w http.ResponseWriter, r *http.Request)) *receiver {
	hook := &receiver{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		hook.mu.Lock()
		hook.requests = append(hook.requests, received{time.Now(), r.Header, cupotest.JSON(body)})
		nth := len(hook.requests)
		hook.mu.Unlock()
		if answer != nil {
			answer(nth, w, r)
		}
	}))
	t.Cleanup(server.Close)
	hook.url = server.URL
	return hook
}

// alertTo is an [[alerts]] table, to which keys can be added.
func alertTo(hook *receiver) string {
	return fmt.Sprintf(`
[[alerts]]
owner = "Purchasing"
action = "Pause the sweep and ask for a top-up."
notify = [{ kind = "webhook", url = %q }]
`, hook.url)
}

func (r *receiver) all() []received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// of returns the requests of a kind and state, such as "level firing".
func (r *receiver) of(what string) []received {
	return slices.DeleteFunc(r.all(), func(request received) bool { return !request.is(what) })
}

func (r *receiver) await(what string) received {
	r.t.Helper()
	cupotest.Eventually(r.t, what, func() bool { return len(r.of(what)) > 0 })
	return r.of(what)[0]
}

// awaitDelivery waits until the newest notice's first channel is in some state.
func awaitDelivery(t *testing.T, n *cupotest.Node, state string) (report cupotest.JSON) {
	t.Helper()
	cupotest.Eventually(t, "a delivery that is "+state, func() bool {
		time.Sleep(50 * time.Millisecond)
		report = n.Report()
		return report.Get("alerts", 0, "deliveries", 0, "state") == state
	})
	return report
}
