package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cloudflare/cloudflare-go"
)

// Fault is a kind of failure.
type Fault string

// The faults.
const (
	// Quota: the account has had today's free operations of this kind.
	Quota Fault = "quota"
	// Throttled: too many requests in five minutes, or two writes to a key in a second.
	Throttled Fault = "throttled"
	// BadToken: the token is wrong, has expired, or lacks the permission.
	BadToken Fault = "token"
	// BadNamespace: there is no such namespace or account.
	BadNamespace Fault = "namespace"
	// Server: a 5xx, or a reply that is not Cloudflare's.
	Server Fault = "server"
	// Timeout: no reply in time. The operation may have been carried out.
	Timeout Fault = "timeout"
	// Network: no connection, or a broken one.
	Network Fault = "network"
)

// Error is a failed call. Its text never holds the token.
type Error struct {
	Fault  Fault
	Detail string
	// RetryAfter is zero unless the reply asked for a wait.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Detail }

// The codes in the body of a failed call.
const (
	codeBadHeaders   = 6003
	codeNoRoute      = 7003
	codeNoAuth       = 9106
	codeBadAuth      = 10000
	codeBadNamespace = 10011
	codeNoNamespace  = 10013
	codeQuota        = 10048
)

// diagnosing turns each failed reply into an error before cloudflare-go sees it.
// That library drops the body of a 429, and with it the code that tells a spent
// quota from throttling. No redirect is followed either, so the token goes nowhere else.
type diagnosing struct {
	next  http.RoundTripper
	token string
}

func (d diagnosing) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		response.Body = http.MaxBytesReader(nil, response.Body, MaxValue)
		return response, nil
	}
	defer response.Body.Close()
	var reply cloudflare.Response
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&reply) // a proxy's error is not JSON

	failure := &Error{Fault: faultOf(response.StatusCode, reply.Errors), Detail: fmt.Sprintf("HTTP %d", response.StatusCode)}
	var code int
	if len(reply.Errors) > 0 {
		code = reply.Errors[0].Code
		failure.Detail += fmt.Sprintf(", code %d: %.200s", code, strings.ReplaceAll(reply.Errors[0].Message, d.token, "[token]"))
	}
	aboutKey := request.Method != http.MethodPut && strings.Contains(request.URL.Path, "/values/")
	if response.StatusCode == http.StatusNotFound && aboutKey && code != codeNoNamespace {
		return nil, ErrMissing
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); err == nil {
		failure.RetryAfter = time.Duration(seconds) * time.Second
	}
	return nil, failure
}

func faultOf(status int, causes []cloudflare.ResponseInfo) Fault {
	for _, cause := range causes {
		switch cause.Code {
		case codeQuota:
			return Quota
		case codeBadNamespace, codeNoNamespace, codeNoRoute:
			return BadNamespace
		case codeBadHeaders, codeNoAuth, codeBadAuth:
			if status != http.StatusTooManyRequests && status < http.StatusInternalServerError {
				return BadToken
			}
		}
	}
	switch status {
	case http.StatusTooManyRequests:
		return Throttled
	case http.StatusUnauthorized, http.StatusForbidden:
		return BadToken
	case http.StatusNotFound:
		return BadNamespace
	default:
		return Server
	}
}

// explain unwraps what diagnosing found, and names the failures that had no reply.
func explain(err error) error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	netErr, _ := errors.AsType[net.Error](err)
	urlErr, _ := errors.AsType[*url.Error](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrMissing):
		return ErrMissing
	case errors.Is(err, context.DeadlineExceeded), netErr != nil && netErr.Timeout():
		return &Error{Fault: Timeout, Detail: "no reply in time"}
	case urlErr != nil:
		return &Error{Fault: Network, Detail: urlErr.Err.Error()}
	default:
		return &Error{Fault: Server, Detail: err.Error()}
	}
}
