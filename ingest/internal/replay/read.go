package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/cupo-dev/cupo/ingest/internal/lines"
	"github.com/cupo-dev/cupo/shared/engine"
	"github.com/cupo-dev/cupo/shared/wire"
)

const (
	// reorderSpan is how many lines out of place a line may be, and still be put in order.
	reorderSpan = 20_000
	// giveUpAfter is how many bad lines may come before the first good one.
	giveUpAfter = 1000
)

var jsonArray = regexp.MustCompile(`^\[\s*(\{|$)`)

// An entry is one line: a request from a log, or an event.
type entry struct {
	at    int64 // Unix nanoseconds
	line  int64
	visit *engine.Visit
	event *event
}

func (e *entry) time() time.Time { return time.Unix(0, e.at).UTC() }

func inOrder(a, b entry) int {
	if a.at != b.at {
		return cmp.Compare(a.at, b.at)
	}
	return cmp.Compare(a.line, b.line)
}

// An event is an operation that has yet to be decoded.
type event struct {
	op   string
	text string
}

// A reader turns lines into entries in order of time.
type reader struct {
	engine   *engine.Engine
	combined combinedParser
	// visits is where the next visits go, to allocate them in bulk.
	visits []engine.Visit

	faults
	requests, events, withUserAgent, withoutField int64
}

// read sends the entries of a file in batches. It reads to the end unless the
// file is hopeless, so the receiver must keep receiving.
func (r *reader) read(source io.Reader, batches chan<- []entry) error {
	unpacked, err := decompress(source)
	if err != nil {
		return err
	}
	in := lines.NewReader(unpacked)
	pending := make([]entry, 0, 2*reorderSpan)
	send := func(count int) {
		slices.SortFunc(pending, inOrder)
		batches <- slices.Clone(pending[:count])
		pending = slices.Delete(pending, 0, count)
	}
	for r.requests+r.events > 0 || r.count < giveUpAfter {
		line, cut, err := in.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		if r.requests+r.events+r.count == 0 && jsonArray.Match(line) {
			return errors.New("it is a JSON array, and events go one on each line: jq -c '.[]' converts it")
		}
		e, err := r.parse(line, cut)
		if err != nil {
			r.note(in.Number, err)
			continue
		}
		e.line = in.Number
		if pending = append(pending, e); len(pending) == cap(pending) {
			send(reorderSpan)
		}
	}
	send(len(pending))
	return r.verdict()
}

func (r *reader) note(line int64, err error) {
	if errors.Is(err, errNoUserAgent) {
		r.withoutField++
	}
	if !errors.Is(err, errNotARequest) {
		r.add(line, err)
	}
}

func (r *reader) parse(line []byte, cut bool) (entry, error) {
	var (
		at      time.Time
		request wire.Visit
		err     error
	)
	switch {
	case cut:
		return entry{}, fmt.Errorf("is longer than %d KB", lines.MaxLength>>10)
	case line[0] == '{':
		var j jsonLine
		if wire.TooDeep(line) || json.Unmarshal(line, &j) != nil {
			return entry{}, errors.New("is not one whole JSON object of the right shape")
		}
		if j.Op != "" {
			at, err := jsonTime("at", j.At)
			if err := cmp.Or(err, checkYear(at)); err != nil {
				return entry{}, err
			}
			r.events++
			return entry{at: at.UnixNano(), event: &event{strings.ToLower(strings.TrimSpace(j.Op)), string(line)}}, nil
		}
		at, request, err = j.caddyVisit()
	default:
		at, request, err = r.combined.parse(string(line))
	}
	if err := cmp.Or(err, checkYear(at)); err != nil {
		return entry{}, err
	}

	if len(r.visits) == 0 {
		r.visits = make([]engine.Visit, 256)
	}
	visit := &r.visits[0]
	if *visit, err = r.engine.PrepareVisit(&request); err != nil {
		return entry{}, err
	}
	r.visits = r.visits[1:]
	r.requests++
	if request.UserAgent != "" {
		r.withUserAgent++
	}
	return entry{at: at.UnixNano(), visit: visit}, nil
}

func checkYear(at time.Time) error {
	const year1990, year2100 = 631152000, 4102444800
	if at.Unix() < year1990 || at.Unix() >= year2100 {
		return errYear
	}
	return nil
}

var errYear = errors.New("is dated before 1990 or after 2099")

// verdict says why a file can give no report, if it cannot.
func (r *reader) verdict() error {
	switch {
	case r.withUserAgent == 0 && r.events == 0 && r.requests+r.withoutField > 0:
		return errors.New("this log has no user agents, so people cannot be told from crawlers: have the server write the combined format")
	case r.requests+r.events > 0:
		return nil
	case r.count > 0:
		return fmt.Errorf("no line is a request or an event:\n  %s", strings.Join(r.examples(), "\n  "))
	default:
		return errors.New("it holds no requests or events")
	}
}
