package httpd

import (
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

type sockets struct{ net.Listener }

func (l sockets) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &socket{Conn: accepted, exchange: exchange{header: http.Header{}}}, nil
}

// A socket is a connection, with the memory that its requests reuse.
type socket struct {
	net.Conn
	exchange exchange
	// unread is set when the client may still be sending.
	unread atomic.Bool
}

// Close gives a client that is still sending a moment to read its refusal.
// Closing at once would reset the connection, and lose the reply.
func (s *socket) Close() error {
	const linger = 500 * time.Millisecond
	if tcp, ok := s.Conn.(*net.TCPConn); ok && s.unread.Load() && tcp.CloseWrite() == nil && tcp.SetReadDeadline(time.Now().Add(linger)) == nil {
		_, _ = io.Copy(io.Discard, tcp)
	}
	return s.Conn.Close()
}

// An exchange is one request, and the http.ResponseWriter of its reply.
type exchange struct {
	call      *fasthttp.RequestCtx
	request   http.Request
	header    http.Header
	committed bool
}

func (x *exchange) begin(call *fasthttp.RequestCtx) {
	clear(x.header)
	*x = exchange{call: call, request: http.Request{Header: x.request.Header}, header: x.header}
}

func (x *exchange) Header() http.Header { return x.header }

func (x *exchange) WriteHeader(status int) {
	if x.committed {
		return
	}
	x.committed = true
	x.call.SetStatusCode(status)
	for name, values := range x.header {
		for _, value := range values {
			x.call.Response.Header.Add(name, value)
		}
	}
}

func (x *exchange) Write(body []byte) (int, error) {
	x.WriteHeader(http.StatusOK)
	return x.call.Write(body)
}
