// Package httpd serves an http.Handler over fasthttp. For each request net/http
// starts a goroutine and makes a further read to notice a client that has gone,
// which costs a handler that waits for a commit about a quarter of its throughput.
//
// A handler gets the whole body at once, and its reply is sent when it returns.
// It must neither change the request nor keep it.
package httpd

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/cupo-dev/cupo/shared/wire"
)

const (
	maxHeaders     = 16 << 10
	maxConnections = 10_000
	// drainTime is how long requests under way get to finish at shutdown.
	drainTime = 5 * time.Second
)

// Server says what to serve.
type Server struct {
	Handler http.Handler
	// Trusts reports whether a request with this Authorization header may have a body
	// of up to wire.MaxBatchBody read. Others get wire.MaxBody. Past that, Handler
	// is still called, with the ContentLength but not the body.
	Trusts func(authorization string) bool
	Log    *slog.Logger
}

// Serve answers requests until the context ends, then finishes those under way.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &fasthttp.Server{
		Handler:        func(call *fasthttp.RequestCtx) { s.handle(call, false) },
		HeaderReceived: s.allowance,
		ErrorHandler:   s.refuse,

		ReadTimeout:        10 * time.Second,
		WriteTimeout:       30 * time.Second,
		IdleTimeout:        2 * time.Minute,
		ReadBufferSize:     maxHeaders,
		MaxRequestBodySize: wire.MaxBody,
		Concurrency:        maxConnections,

		CloseOnShutdown:              true,
		DisablePreParseMultipartForm: true,
		LazyRequestTime:              true,
		NoDefaultContentType:         true,
		NoDefaultServerHeader:        true,
		SecureErrorLogMessage:        true,
		// Strangers' broken requests are not the operator's news.
		Logger: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(sockets{listener}) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if err := server.ShutdownWithContext(deadline); errors.Is(err, context.DeadlineExceeded) {
		s.Log.Warn("stopping with requests that did not finish in time")
	}
	return nil
}

func (s *Server) allowance(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
	const chunked = -1
	if length := header.ContentLength(); (length > wire.MaxBody || length == chunked) && s.Trusts(string(header.Peek("Authorization"))) {
		return fasthttp.RequestConfig{MaxRequestBodySize: wire.MaxBatchBody}
	}
	return fasthttp.RequestConfig{}
}

func (s *Server) handle(call *fasthttp.RequestCtx, bodyTooLarge bool) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Log.Error("a request panicked", "cause", cause, "stack", string(debug.Stack()))
			writeProblem(call, http.StatusInternalServerError, "the service failed; its log says why")
		}
	}()
	x := call.Conn().(*socket).exchange
	if err := x.begin(call); err != nil {
		writeProblem(call, http.StatusBadRequest, "the request's target is malformed")
		return
	}
	if bodyTooLarge {
		x.request.ContentLength, x.request.Body = wire.MaxBatchBody+1, http.NoBody
	}
	s.Handler.ServeHTTP(x, &x.request)
	x.WriteHeader(http.StatusOK)
}

// refuse answers a request that could not be read to its end.
func (s *Server) refuse(call *fasthttp.RequestCtx, err error) {
	call.Conn().(*socket).unread.Store(true)
	if errors.Is(err, fasthttp.ErrBodyTooLarge) {
		// The handler knows the route's own limit, and a wrong token matters more.
		s.handle(call, true)
	} else if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		writeProblem(call, http.StatusRequestHeaderFieldsTooLarge, "the headers must be at most 16 KB")
	} else if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		writeProblem(call, http.StatusRequestTimeout, "the request took over 10 seconds to arrive")
	} else {
		writeProblem(call, http.StatusBadRequest, "the request is not valid HTTP")
	}
}

func writeProblem(call *fasthttp.RequestCtx, status int, detail string) {
	body, _ := json.Marshal(wire.Problem{Title: http.StatusText(status), Status: status, Detail: detail}) // every field can be marshalled
	call.Response.Reset()
	call.Success("application/problem+json", body)
	call.SetStatusCode(status)
}
