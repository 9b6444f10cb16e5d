package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Problem is one thing that is wrong, or doubtful, in a config.
type Problem struct {
	Path string
	// Line is zero when the problem is something that the file lacks.
	Line    int
	Key     string
	Message string
}

func (p Problem) String() string {
	place := cmp.Or(p.Path, "built-in config")
	if p.Line > 0 {
		place += fmt.Sprintf(":%d", p.Line)
	}
	if p.Key != "" {
		place += ": " + p.Key
	}
	return place + ": " + p.Message
}

// Problems is an error with one Problem on each line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

func (ps Problems) sorted() Problems {
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return ps
}

// A checker gathers every problem of a file, so that one run shows them all.
type checker struct {
	path             string
	lines            map[string]int
	errors, warnings Problems
}

// fail notes an error at a key such as providers.fines.limits[0].max.
func (c *checker) fail(key, format string, args ...any) {
	c.errors = append(c.errors, c.problem(key, format, args...))
}

func (c *checker) warn(key, format string, args ...any) {
	c.warnings = append(c.warnings, c.problem(key, format, args...))
}

func (c *checker) problem(key, format string, args ...any) Problem {
	p := Problem{Path: c.path, Key: key, Message: fmt.Sprintf(format, args...)}
	// A key that is missing is reported where its table is.
	for at := strings.ToLower(key); p.Line == 0 && at != ""; at = at[:max(0, strings.LastIndexAny(at, ".["))] {
		p.Line = c.lines[at]
	}
	return p
}

// goType finds the Go type in go-toml's message about a value of the wrong kind.
var goType = regexp.MustCompile(`^cannot (?:decode|store) .*(?:of type|into|in an?) (\S+)$`)

func (c *checker) decodingProblems(err error, text []byte) Problems {
	var faults []toml.DecodeError
	unknown, isUnknown := errors.AsType[*toml.StrictMissingError](err)
	if isUnknown {
		faults = unknown.Errors
	} else if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		faults = append(faults, *fault)
	} else {
		return Problems{{Path: c.path, Message: strings.TrimPrefix(err.Error(), "toml: ")}}
	}

	var problems Problems
	for _, fault := range faults {
		line, _ := fault.Position()
		p := Problem{c.path, line, strings.Join(fault.Key(), "."), strings.TrimPrefix(fault.Error(), "toml: ")}
		if isUnknown {
			p.Message = "unknown key; docs/configuration.md lists the keys, and top-level ones go above the first [table]"
		} else if match := goType.FindStringSubmatch(p.Message); match != nil {
			p.Message = "must be " + describeType(match[1])
		} else if lines := strings.Split(string(text), "\n"); line <= len(lines) {
			p.Message = cmp.Or(pastingFault(lines[line-1]), p.Message)
		}
		problems = append(problems, p)
	}
	return problems
}

// pastingFault names what a line has brought along from a page or a word processor.
func pastingFault(line string) string {
	switch {
	case strings.ContainsAny(line, "“”‘’"):
		return `has curly quotes; write straight ones (")`
	case strings.Contains(line, "\u00a0"):
		return "has a no-break space; write an ordinary one"
	case strings.HasPrefix(line, "```"):
		return "is a Markdown fence; delete it"
	default:
		return ""
	}
}

func describeType(name string) string {
	switch name = strings.TrimPrefix(name, "*"); {
	case name == "string":
		return "text in quotes"
	case name == "bool":
		return "true or false"
	case strings.HasPrefix(name, "int"):
		return "a whole number, without quotes"
	case strings.HasPrefix(name, "float"):
		return "a number, without quotes"
	case strings.HasPrefix(name, "[]"), name == "slice":
		return "a list: [ … ] on one key, or tables headed [[like.this]]"
	default:
		return "a table: { key = value } on one key, or a section headed [like.this]"
	}
}
