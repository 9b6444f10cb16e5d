package verify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// world is a Verifier with a DNS server, a range server and a clock of its own. It can reach nothing else.
type world struct {
	*Verifier
	t *testing.T

	lock    sync.Mutex
	clock   time.Time
	zone    map[string]string // name to PTR target, address or serverFailure
	queries int
	list    string // empty for a 503
	fetches int
	log     bytes.Buffer
}

const serverFailure = "SERVFAIL"

func newWorld(t *testing.T, zone map[string]string, list string) *world {
	w := &world{t: t, clock: time.Date(2026, 8, 20, 0, 0, 0, 0, time.UTC), zone: zone, list: list}

	dns, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dns.Close() })
	go w.serveDNS(dns)

	ranges := httptest.NewServer(http.HandlerFunc(w.serveRanges))
	t.Cleanup(ranges.Close)
	onlyRanges := &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != ranges.Listener.Addr().String() {
			t.Errorf("tried to reach %s", address)
			return nil, errors.New("not the range server")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}

	w.Verifier = New(Options{
		Resolver: ResolverAt(dns.LocalAddr().String()),
		Client:   &http.Client{Transport: onlyRanges},
		Ranges:   map[string]string{"googleBot": ranges.URL + "?key=secret", "GPTBot": ranges.URL, "Partner": ranges.URL},
		Logger:   slog.New(slog.NewTextHandler(&w.log, nil)),
		Now: func() (now time.Time) {
			w.with(func() { now = w.clock })
			return now
		},
	})
	return w
}

func (w *world) with(change func()) {
	w.lock.Lock()
	defer w.lock.Unlock()
	change()
}

func (w *world) advance(d time.Duration) { w.with(func() { w.clock = w.clock.Add(d) }) }

// settled makes a claim, runs the workers until nothing is being checked, and makes it again.
func (w *world) settled(name, ip string) bool {
	w.Impostor(name, netip.MustParseAddr(ip))
	ctx, stop := context.WithCancel(w.t.Context())
	go func() {
		defer stop()
		for idle := false; !idle; {
			<-time.After(time.Millisecond)
			w.mu.Lock()
			idle = len(w.checking) == 0
			w.mu.Unlock()
		}
	}()
	w.Run(ctx)
	return w.Impostor(name, netip.MustParseAddr(ip))
}

func (w *world) serveRanges(response http.ResponseWriter, _ *http.Request) {
	w.with(func() {
		w.fetches++
		if w.list == "" {
			response.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(response, w.list)
	})
}

func (w *world) serveDNS(conn net.PacketConn) {
	packet := make([]byte, 1500)
	for {
		n, from, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if err := query.Unpack(packet[:n]); err != nil {
			w.t.Error(err)
			return
		}
		reply := w.answer(query)
		packed, err := reply.Pack()
		if err != nil {
			w.t.Error(err)
			return
		}
		_, _ = conn.WriteTo(packed, from) // fails only once the test has closed conn
	}
}

func (w *world) answer(query dnsmessage.Message) dnsmessage.Message {
	question := query.Questions[0]
	var value string
	w.with(func() {
		w.queries++
		value = w.zone[strings.ToLower(question.Name.String())]
	})
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, RecursionAvailable: true},
		Questions: query.Questions,
	}
	var body dnsmessage.ResourceBody
	switch {
	case value == "":
		reply.RCode = dnsmessage.RCodeNameError
		return reply
	case value == serverFailure:
		reply.RCode = dnsmessage.RCodeServerFailure
		return reply
	case question.Type == dnsmessage.TypePTR:
		body = &dnsmessage.PTRResource{PTR: dnsmessage.MustNewName(value)}
	case question.Type == dnsmessage.TypeA:
		body = &dnsmessage.AResource{A: netip.MustParseAddr(value).As4()}
	default:
		body = &dnsmessage.AAAAResource{AAAA: netip.MustParseAddr(value).As16()}
	}
	reply.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: body}}
	return reply
}
