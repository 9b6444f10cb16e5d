package config

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/cupo-dev/cupo/shared/policy"
	"github.com/cupo-dev/cupo/shared/trigger"
)

type triggerFile struct {
	Name     string   `toml:"name"`
	Metric   string   `toml:"metric"`
	Provider string   `toml:"provider"`
	Job      string   `toml:"job"`
	Above    *float64 `toml:"above"`
	Below    *float64 `toml:"below"`
	Over     string   `toml:"over"`
	Action   string   `toml:"action"`
}

func (c *checker) triggers(files []triggerFile, p *policy.Policy) (triggers []trigger.Trigger) {
	for i, f := range files {
		key := item("triggers", i)
		t := c.trigger(key, f, p)
		if slices.ContainsFunc(triggers, func(other trigger.Trigger) bool { return other.Name == t.Name }) {
			c.fail(key+".name", "is taken by another trigger")
		}
		triggers = append(triggers, t)
	}
	return triggers
}

func (c *checker) trigger(key string, f triggerFile, p *policy.Policy) trigger.Trigger {
	const day = 24 * time.Hour
	over := cmp.Or(c.durationWithin(key+".over", f.Over, day, 366*day), 7*day)
	if over > day && over%day != 0 {
		c.fail(key+".over", `must be whole days, as in "7d"`)
	}
	t := trigger.Trigger{
		Name:     c.prose(key+".name", f.Name, "the decision that is postponed"),
		Metric:   choice(c, key+".metric", f.Metric, trigger.Metrics...),
		Provider: f.Provider,
		Above:    f.Above,
		Below:    f.Below,
		OverDays: int(over / day),
	}
	if f.Metric == "" {
		c.fail(key+".metric", "is required, and must be one of: %s", list(trigger.Metrics))
	}
	if f.Action != "" {
		t.Action = c.prose(key+".action", f.Action, "what to do when the trigger is met")
	}
	c.threshold(key, &t)

	if f.Provider != "" {
		c.providerNamed(key+".provider", f.Provider, p)
	} else if t.Metric != trigger.ColdPagesPerDay && len(p.Providers) > 1 {
		c.warn(key, "names no provider, so it adds up the spend at all of them, whatever their units")
	}
	if t.Metric == trigger.CostPerView {
		t.Jobs = c.servingJobs(key+".job", f.Job, p)
	} else if f.Job != "" {
		c.fail(key+".job", "is only for cost_per_view; remove it")
	}
	return t
}

func (c *checker) threshold(key string, t *trigger.Trigger) {
	if (t.Above == nil) == (t.Below == nil) {
		c.fail(key, "give one of above and below")
		return
	}
	number := *cmp.Or(t.Above, t.Below)
	if t.Above != nil {
		key += ".above"
	} else {
		key += ".below"
	}
	if t.Metric == trigger.PeopleShare {
		c.fraction(key, number)
	} else if !(number >= 0) || math.IsInf(number, 1) {
		c.fail(key, "must be a number, 0 or more")
	}
}

// servingJobs returns the named job, or else every job, as long as its views are counted.
func (c *checker) servingJobs(key, name string, p *policy.Policy) (names []string) {
	for _, job := range p.Jobs {
		if job.Serves.String() != "" && (name == "" || job.Name == name) {
			names = append(names, job.Name)
		}
	}
	if len(names) == 0 {
		c.fail(key, `cost_per_view needs a job whose views are counted: add serves = "/path" under [jobs.%s]`, cmp.Or(name, "NAME"))
	}
	return names
}
