package api

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/labstack/echo/v4"
	"github.com/segmentio/encoding/json"

	"github.com/cupo-dev/cupo/shared/wire"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func release(buffer *bytes.Buffer) {
	if buffer.Cap() <= wire.MaxBody {
		buffer.Reset()
		buffers.Put(buffer)
	}
}

// readBody hands a body of at most so many bytes to decode, whatever its Content-Type.
// The server has read it already, so its length is known.
func readBody(c echo.Context, most int64, decode func(body []byte) error) error {
	if c.Request().ContentLength > most {
		return echo.NewHTTPError(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body must be at most %d KB", most>>10))
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer release(buffer)
	if _, err := buffer.ReadFrom(c.Request().Body); err != nil {
		return err
	}
	return decode(buffer.Bytes())
}

func readOne[Request any](c echo.Context, most int64, request *Request) error {
	return readBody(c, most, func(body []byte) error { return wire.Decode(body, request) })
}

func readBatch[Request any](c echo.Context) (requests []Request, isArray bool, err error) {
	err = readBody(c, wire.MaxBatchBody, func(body []byte) error {
		requests, isArray, err = wire.DecodeBatch[Request](body)
		return err
	})
	return requests, isArray, err
}

var (
	jsonType    = []string{echo.MIMEApplicationJSON}
	problemType = []string{"application/problem+json"}
)

func writeJSON(c echo.Context, status int, reply any) error { return write(c, status, jsonType, reply) }

func write(c echo.Context, status int, contentType []string, reply any) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer release(buffer)
	body, err := json.Append(buffer.AvailableBuffer(), reply, json.EscapeHTML|json.TrustRawMessage|json.SortMapKeys)
	if err != nil {
		return err
	}
	return send(c, status, contentType, body)
}

func send(c echo.Context, status int, contentType []string, body []byte) error {
	response := c.Response()
	response.Header()[echo.HeaderContentType] = contentType
	response.WriteHeader(status)
	_, err := response.Write(append(body, '\n'))
	return err
}

// writeProblem is the one place where an error becomes a status. What the caller
// cannot mend goes to the log, not to the caller.
func (a *API) writeProblem(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	problem := wire.Problem{Status: http.StatusInternalServerError, Detail: "the service failed; its log says why"}
	fault, isFault := errors.AsType[*wire.FieldError](err)
	if isFault {
		problem = fault.AsProblem()
	}
	if refusal, ok := errors.AsType[*echo.HTTPError](err); ok {
		if problem.Status = refusal.Code; !isFault {
			problem.Detail = fmt.Sprint(refusal.Message)
		}
	} else if !isFault {
		a.log.Error("a request failed", "route", c.Path(), "error", err)
	}
	problem.Title = http.StatusText(problem.Status)
	_ = write(c, problem.Status, problemType, &problem) // the caller has gone
}
