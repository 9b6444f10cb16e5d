package replay

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/cupo-dev/cupo/shared/wire"
)

var (
	errNotALogLine = errors.New("is not a combined log line, a Caddy JSON line or an event")
	errCutShort    = errors.New("is cut short")
	errNoPath      = errors.New("holds no request for a path")
	errNoUserAgent = errors.New("has no user agent")
)

// combinedParser reads the combined format of Apache and nginx:
//
//	host ident user [time] "request" status size "referer" "user agent"
//
// It allows more fields before the time and after the user agent.
type combinedParser struct {
	// minute and zone are the last time's text around its seconds, and start is that minute.
	minute, zone string
	start        time.Time
}

func (p *combinedParser) parse(line string) (time.Time, wire.Visit, error) {
	before, rest, found := strings.Cut(line, `] "`)
	open := strings.LastIndexByte(before, '[')
	if !found || open < 0 {
		return time.Time{}, wire.Visit{}, errNotALogLine
	}
	at, err := p.time(before[open+1:])
	if err != nil {
		return at, wire.Visit{}, err
	}

	request, rest, closed := cutQuoted(rest)
	if !closed {
		return at, wire.Visit{}, errCutShort
	}
	var userAgent string
	for range 2 { // the referer, then the user agent
		if _, rest, found = strings.Cut(rest, `"`); !found {
			return at, wire.Visit{}, errNoUserAgent
		}
		if userAgent, rest, closed = cutQuoted(rest); !closed {
			return at, wire.Visit{}, errCutShort
		}
	}

	_, target, _ := strings.Cut(request, " ")
	if end := strings.LastIndex(target, " HTTP/"); end >= 0 {
		target = target[:end]
	}
	if target == "" {
		return at, wire.Visit{}, errNoPath
	}
	return at, logged(unescape(target), unescape(userAgent)), nil
}

// logged makes the visit of a log line. A log has no beacons to tell a browser
// from a crawler in disguise, so the address is of no use.
func logged(target, userAgent string) wire.Visit {
	target, _, _ = strings.Cut(target, "?")
	if userAgent == "-" {
		userAgent = ""
	}
	return wire.Visit{Path: target, UserAgent: userAgent}
}

// cutQuoted cuts at the first quote that is not escaped.
func cutQuoted(text string) (field, rest string, closed bool) {
	for end := 0; ; end++ {
		next := strings.IndexByte(text[end:], '"')
		if next < 0 {
			return "", "", false
		}
		end += next
		field = text[:end]
		if backslashes := len(field) - len(strings.TrimRight(field, `\`)); backslashes%2 == 0 {
			return field, text[end+1:], true
		}
	}
}

// unescape undoes the \" and \xC3 that both servers write.
func unescape(field string) string {
	if strings.Contains(field, `\`) {
		if plain, err := strconv.Unquote(`"` + field + `"`); err == nil {
			return plain
		}
	}
	return field
}

// time parses in full only when the minute changes.
func (p *combinedParser) time(text string) (time.Time, error) {
	const layout, secondsAt = "02/Jan/2006:15:04:05 -0700", len("02/Jan/2006:15:04:")
	if len(text) == len(layout) && text[:secondsAt] == p.minute && text[secondsAt+2:] == p.zone {
		if seconds, err := strconv.ParseUint(text[secondsAt:secondsAt+2], 10, 8); err == nil && seconds < 60 {
			return p.start.Add(time.Duration(seconds) * time.Second), nil
		}
	}
	at, err := time.Parse(layout, text)
	if err != nil {
		return parseTime(text)
	}
	if len(text) == len(layout) {
		p.minute, p.zone, p.start = text[:secondsAt], text[secondsAt+2:], at.Truncate(time.Minute)
	}
	return at, nil
}
