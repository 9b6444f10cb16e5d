package policy

import (
	"fmt"
	"strings"

	"github.com/cupo-dev/cupo/shared/classify"
	"github.com/cupo-dev/cupo/shared/wire"
)

// Consumer is whom a budget or a pause applies to. Its text form is the budget
// key: crawler, crawler:GROUP, job, job:NAME or team:NAME.
type Consumer struct {
	Kind ConsumerKind
	// Name is empty for a whole class.
	Name string
}

// ConsumerKind is the part of a budget key before the colon.
type ConsumerKind string

// The kinds of consumer.
const (
	CrawlerKind ConsumerKind = "crawler"
	JobKind     ConsumerKind = "job"
	TeamKind    ConsumerKind = "team"
)

// ParseConsumer reads a budget key. Its error is a *wire.FieldError.
func ParseConsumer(key string) (Consumer, error) {
	kind, name, named := strings.Cut(key, ":")
	c := Consumer{ConsumerKind(strings.ToLower(strings.TrimSpace(kind))), strings.TrimSpace(name)}
	switch {
	case c.Kind == ConsumerKind(wire.Person):
		return c, wire.Invalid("consumer", "people have no budget of their own: only the provider's limits stop them")
	case c.Kind != CrawlerKind && c.Kind != JobKind && c.Kind != TeamKind,
		c.Name == "" && (named || c.Kind == TeamKind):
		return c, wire.Invalid("consumer", "must be crawler, crawler:GROUP, job, job:NAME or team:NAME")
	case c.Kind == CrawlerKind && named:
		c.Name = strings.ToLower(c.Name)
		if !classify.Group(c.Name).Valid() {
			return c, wire.Invalid("consumer", "names no group of crawlers; the groups are %s", strings.Trim(fmt.Sprint(classify.Groups), "[]"))
		}
	}
	return c, wire.CheckName("consumer", c.Name)
}

func (c Consumer) String() string {
	if c.Name == "" {
		return string(c.Kind)
	}
	return string(c.Kind) + ":" + c.Name
}

// MarshalText writes the budget key.
func (c Consumer) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads a budget key.
func (c *Consumer) UnmarshalText(key []byte) (err error) {
	*c, err = ParseConsumer(string(key))
	return err
}

// Spender is who a call is charged to.
type Spender struct {
	Class wire.Class
	// Group is a crawler's group.
	Group classify.Group
	// Name is a crawler's or a job's name.
	Name        string
	Team        string
	Environment string
}

// Consumers appends each consumer that the spender counts as.
func (s *Spender) Consumers(to []Consumer) []Consumer {
	switch s.Class {
	case wire.Crawler:
		to = append(to, Consumer{Kind: CrawlerKind}, Consumer{CrawlerKind, string(s.Group)})
	case wire.Job:
		to = append(to, Consumer{Kind: JobKind}, Consumer{JobKind, s.Name})
	}
	if s.Team != "" {
		to = append(to, Consumer{TeamKind, s.Team})
	}
	return to
}
