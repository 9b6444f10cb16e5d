package config

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cupo-dev/cupo/shared/amount"
	"github.com/cupo-dev/cupo/shared/pagepath"
	"github.com/cupo-dev/cupo/shared/wire"
)

// choice reads one of a few words, in any letter case. The first is the default.
func choice[Word ~string](c *checker, key, value string, words ...Word) Word {
	word := Word(strings.ToLower(strings.TrimSpace(value)))
	if value == "" {
		return words[0]
	}
	if !slices.Contains(words, word) {
		c.fail(key, "is %q, but must be one of: %s", value, list(words))
		return words[0]
	}
	return word
}

func list[Word ~string](words []Word) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}

func sortedKeys[V any](table map[string]V) []string { return slices.Sorted(maps.Keys(table)) }

// check notes an error from a function that speaks of a request's field.
func (c *checker) check(key string, err error) {
	if fault, ok := errors.AsType[*wire.FieldError](err); ok {
		c.fail(key, "%s", fault.Problem)
	} else if err != nil {
		c.fail(key, "%v", err)
	}
}

// amount reads a number of units that is not negative.
func (c *checker) amount(key string, units float64) amount.Amount {
	value, err := amount.FromFloat(units)
	if err != nil || value < 0 {
		c.fail(key, "must be a number from 0 to %v", amount.Max)
		return 0
	}
	return value
}

// fraction reads a share of a whole.
func (c *checker) fraction(key string, value float64) float64 {
	if !(value >= 0 && value <= 1) {
		c.fail(key, "must be from 0 to 1: write 0.1 for 10%%")
		return 0
	}
	return value
}

var leadingDays = regexp.MustCompile(`^(\d{1,4}(?:\.\d+)?)([dw])(.*)$`)

// duration reads "90s", "6h", "1h30m", "5d" or "2w". It is zero when not given.
func (c *checker) duration(key, text string) time.Duration {
	var total time.Duration
	rest := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if match := leadingDays.FindStringSubmatch(rest); match != nil {
		days, _ := strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
		if match[2] == "w" {
			days *= 7
		}
		total, rest = time.Duration(days*float64(24*time.Hour)), match[3]
	}
	if rest == "" {
		return total
	}
	more, err := time.ParseDuration(rest)
	if err != nil || more < 0 || total+more < 0 {
		c.fail(key, `is %q, but must be a length of time such as "90s", "30m", "6h" or "5d"`, text)
		return 0
	}
	return total + more
}

// location reads a time zone. It is nil when not given.
func (c *checker) location(key, name string) *time.Location {
	if name == "" {
		return nil
	}
	if strings.EqualFold(name, "UTC") {
		return time.UTC
	}
	loc, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		c.fail(key, `is %q, but must be a time zone such as "Europe/Madrid" or "UTC", with its capitals`, name)
	}
	return loc
}

func (c *checker) pattern(key, text string) pagepath.Pattern {
	pattern, err := pagepath.ParsePattern(text)
	c.check(key, err)
	return pattern
}
