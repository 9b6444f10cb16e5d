package replay

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/cupo-dev/cupo/shared/wire"
)

// jsonLine has the fields that tell an event from a line of Caddy's log, and all
// that is needed of the latter.
type jsonLine struct {
	Op string          `json:"op"`
	At json.RawMessage `json:"at"`

	Time    json.RawMessage `json:"ts"`
	Message string          `json:"msg"`
	Logger  string          `json:"logger"`
	Request *struct {
		URI     string `json:"uri"`
		Headers struct {
			UserAgent []string `json:"User-Agent"`
		} `json:"headers"`
	} `json:"request"`
}

// errNotARequest marks Caddy's other messages, which are skipped without complaint.
var errNotARequest = errors.New("is not about a request")

func (j *jsonLine) caddyVisit() (time.Time, wire.Visit, error) {
	// Caddy's error log repeats requests that its access log has too.
	if j.Request == nil || j.Logger != "" && !strings.HasPrefix(j.Logger, "http.log.access") {
		if j.Message != "" {
			return time.Time{}, wire.Visit{}, errNotARequest
		}
		return time.Time{}, wire.Visit{}, errors.New(`has no "op", so it is not an event, and no "request", so it is not from Caddy`)
	}
	at, err := jsonTime("ts", j.Time)
	if err == nil && j.Request.URI == "" {
		err = errNoPath
	}
	return at, logged(j.Request.URI, strings.Join(j.Request.Headers.UserAgent, " ")), err
}

// jsonTime reads a time in text, or a Unix time in any unit from seconds to nanoseconds.
func jsonTime(field string, raw json.RawMessage) (time.Time, error) {
	var text string
	if len(raw) == 0 {
		return time.Time{}, wire.Invalid(field, "is required")
	}
	if json.Unmarshal(raw, &text) == nil {
		return parseTime(text)
	}
	seconds, err := strconv.ParseFloat(string(raw), 64)
	for range 3 {
		if seconds > 1e11 {
			seconds /= 1000
		}
	}
	if err != nil || seconds < 1e8 || seconds > 5e9 {
		return time.Time{}, wire.Invalid(field, "must be a time such as 2027-01-02T15:04:05Z")
	}
	return time.UnixMicro(int64(seconds * 1e6)).UTC(), nil
}

var timeLayouts = []string{
	time.RFC3339,
	"2006-01-02T15:04:05Z0700",
	"2006-01-02T15:04:05Z07",
	"2006-01-02T15:04Z07:00",
	"2006-01-02T15:04:05 Z0700",
	"2006-01-02T15:04:05 Z07:00",
	"2006-01-02T15:04:05 UTC",
	"02/Jan/2006:15:04:05 -0700",
}

// parseTime reads the spellings of a time that leave no doubt about the moment.
func parseTime(text string) (time.Time, error) {
	const dateEnd = len(time.DateOnly)
	plain := strings.ToUpper(strings.TrimSpace(text))
	if len(plain) > dateEnd && plain[dateEnd] == ' ' {
		plain = strings.ReplaceAll(plain[:dateEnd], "/", "-") + "T" + plain[dateEnd+1:]
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, plain); err == nil {
			return at, nil
		}
	}
	if _, err := time.Parse(time.RFC3339, plain+"Z"); err == nil {
		return time.Time{}, fmt.Errorf("has the time %q, with no zone: add Z or an offset", text)
	}
	return time.Time{}, fmt.Errorf("has the time %.40q, which is not like 2027-01-02T15:04:05Z", text)
}
