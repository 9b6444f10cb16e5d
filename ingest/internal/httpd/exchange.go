package httpd

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/valyala/fasthttp"
)

// An exchange is a connection's current request, and the http.ResponseWriter of
// its reply. Requests on one connection are much alike, so it copies only the
// text that differs from the last one's.
type exchange struct {
	call    *fasthttp.RequestCtx
	request http.Request
	// fields are the request's header names and values, by turns.
	fields []string
	body   bytes.Reader
	closer io.ReadCloser

	header    http.Header
	committed bool
}

func newExchange(peer net.Addr) *exchange {
	x := &exchange{header: http.Header{}}
	x.request = http.Request{Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}, RemoteAddr: peer.String()}
	x.closer = io.NopCloser(&x.body)
	return x
}

func (x *exchange) begin(call *fasthttp.RequestCtx) (err error) {
	x.call, x.committed = call, false
	clear(x.header)
	r := &x.request
	if target := call.RequestURI(); r.URL == nil || r.RequestURI != string(target) {
		r.RequestURI = string(target)
		if r.URL, err = url.ParseRequestURI(r.RequestURI); err != nil {
			return err
		}
	}
	update(&r.Method, call.Method())
	update(&r.Host, call.Request.Header.Host())
	x.body.Reset(call.PostBody())
	r.Body, r.ContentLength = x.closer, x.body.Size()

	clear(r.Header)
	end := 0
	for name, value := range call.Request.Header.All() {
		if end += 2; end > len(x.fields) {
			x.fields = append(x.fields, "", "")
		}
		update(&x.fields[end-2], name)
		update(&x.fields[end-1], value)
		values := x.fields[end-1 : end : end]
		if earlier := r.Header[x.fields[end-2]]; earlier != nil {
			values = slices.Concat(earlier, values)
		}
		r.Header[x.fields[end-2]] = values
	}
	return nil
}

func update(text *string, to []byte) {
	if *text != string(to) {
		*text = string(to)
	}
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
