package httpd_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/cupo-dev/cupo/ingest/internal/httpd"
)

// dial starts a server whose handler describes each request, and returns a way
// to send raw requests over one connection to it.
func dial(t *testing.T) func(request string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := httpd.Server{
		Log:    slog.New(slog.DiscardHandler),
		Trusts: func(authorization string) bool { return authorization == "known" },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/panic" {
				panic("planted")
			}
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s %s %q %q %d of %d", r.Method, r.URL, r.Header.Get("Authorization"), r.Header.Values("Via"), len(body), r.ContentLength)
		}),
	}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- server.Serve(ctx, listener) }()
	connection, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		connection.Close()
		stop()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})

	replies := bufio.NewReader(connection)
	return func(request string) string {
		go func() {
			_, _ = io.WriteString(connection, strings.Replace(request, "\r\n", " HTTP/1.1\r\nHost: cupo\r\n", 1))
		}()
		response, err := http.ReadResponse(replies, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", string(body))
	}
}

func expectStart(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNothingOfOneRequestShowsInTheNext(t *testing.T) {
	send := dial(t)
	expectStart(t, send("POST /a?x=1\r\nauthorization: secret\r\nVia: 1\r\nVia: 2\r\nContent-Length: 2\r\n\r\n{}"), `200 POST /a?x=1 "secret" ["1" "2"] 2 of 2`)
	expectStart(t, send("GET /b\r\n\r\n"), `200 GET /b "" [] 0 of 0`)
	expectStart(t, send("GET /panic\r\n\r\n"), `500 {"title"`)
	expectStart(t, send("POST /b\r\nVia: 3\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n"), `200 POST /b "" ["3"] 3 of 3`)
}

func TestOnlyAKnownTokenHasALargeBodyRead(t *testing.T) {
	post := func(token string, size int) string {
		return fmt.Sprintf("POST /\r\nAuthorization: %s\r\nContent-Length: %d\r\n\r\n%s", token, size, strings.Repeat("x", size))
	}
	send := dial(t)
	expectStart(t, send(post("known", 1<<20)), `200 POST / "known" [] 1048576 of 1048576`)
	expectStart(t, send(post("stranger", 1<<20)), `200 POST / "stranger" [] 0 of 1048577`)
	expectStart(t, dial(t)(post("known", 20<<20)), `200 POST / "known" [] 0 of 1048577`)
	expectStart(t, dial(t)("POST /\r\nContent-Length: 9000000000\r\n\r\n"), `200 POST / "" [] 0 of 1048577`)
}

func TestBrokenRequestsGetAProblem(t *testing.T) {
	expectStart(t, dial(t)("GET /\r\nCookie: "+strings.Repeat("x", 20<<10)+"\r\n\r\n"), `431 {"title"`)
	expectStart(t, dial(t)("POST /\r\nContent-Length: many\r\n\r\n"), `400 {"title"`)
	expectStart(t, dial(t)("GET /%zz\r\n\r\n"), `400 {"title"`)
}
