package pagepath

import (
	"errors"
	"path"
	"strings"
)

const anyDepth = "**"

// Pattern matches normalised paths. A * stands for any text within one
// segment, and ** for any number of segments, none included.
type Pattern struct {
	text     string
	prefix   string // what every match starts with
	segments []string
}

// ParsePattern reads a pattern such as /town/* or /blog/**.
func ParsePattern(text string) (Pattern, error) {
	if !strings.HasPrefix(text, "/") {
		return Pattern{}, errors.New(`must start with "/", as in "/town/*"`)
	}
	if strings.ContainsAny(text, `[]?#\`) || strings.Contains(text, "/:") || strings.Contains(text, "/.*") {
		return Pattern{}, errors.New("write * for one segment and ** for any number; [slug], :slug, .* and queries are not understood")
	}
	normal := Normalize(text)
	segments := strings.Split(normal, "/")[1:]
	for _, segment := range segments {
		if segment != anyDepth && strings.Contains(segment, anyDepth) {
			return Pattern{}, errors.New(`** must be a whole segment, as in "/blog/**"`)
		}
	}
	prefix, _, _ := strings.Cut(normal, "*")
	return Pattern{text: normal, prefix: strings.TrimSuffix(prefix, "/"), segments: segments}, nil
}

func (p Pattern) String() string { return p.text }

// Match reports whether the pattern matches a normalised path.
func (p Pattern) Match(page string) bool {
	if page == "/" {
		if p.text == page {
			return true
		}
		page = "" // no segments
	}
	if p.text == "" || !strings.HasPrefix(page, p.prefix) {
		return false
	}
	// Going back only to the latest ** is enough, and keeps the work polynomial.
	next, retryAt, retryFrom := 0, -1, ""
	for page != "" {
		segment, rest := cutSegment(page)
		switch {
		case next < len(p.segments) && p.segments[next] == anyDepth:
			next++
			if next == len(p.segments) {
				return true
			}
			retryAt, retryFrom = next, page
		case next < len(p.segments) && matchSegment(p.segments[next], segment):
			next, page = next+1, rest
		case retryAt >= 0:
			_, retryFrom = cutSegment(retryFrom)
			next, page = retryAt, retryFrom
		default:
			return false
		}
	}
	for next < len(p.segments) && p.segments[next] == anyDepth {
		next++
	}
	return next == len(p.segments)
}

// cutSegment splits "/a/b" into "a" and "/b".
func cutSegment(page string) (segment, rest string) {
	if end := strings.IndexByte(page[1:], '/'); end >= 0 {
		return page[1 : end+1], page[end+1:]
	}
	return page[1:], ""
}

func matchSegment(pattern, segment string) bool {
	if pattern == "*" || pattern == segment {
		return true
	}
	matched, _ := path.Match(pattern, segment) // ParsePattern refuses whatever could be malformed
	return matched
}
