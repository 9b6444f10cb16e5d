package balance

import (
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
)

// policy is one entry of RateLimit-Policy. Drafts up to -07 gave it no name.
type policy struct {
	name   string
	limit  float64
	window time.Duration
	unit   string
}

// readPolicies reads both `"day";q=10000;w=86400` and the older `10000;w=86400`.
func readPolicies(field string) []policy {
	var policies []policy
	for _, item := range items(field) {
		p := policy{name: text(item.Value), limit: figure(item.Value), unit: text(param(item, "qu"))}
		if p.name != "" {
			p.limit = figure(param(item, "q"))
		}
		if w := figure(param(item, "w")); w > 0 {
			// Clamped against overflow. No window of ours is that long, so it matches none.
			p.window = time.Duration(min(w, 2*maxWait.Seconds())) * time.Second
		}
		if p.limit != NotGiven {
			policies = append(policies, p)
		}
	}
	return policies
}

// policyNamed falls back on the name itself, such as "daily", for the window.
func policyNamed(policies []policy, name string) policy {
	found := policy{limit: NotGiven}
	for _, p := range policies {
		if p.name == name {
			found = p
			break
		}
	}
	if found.window == 0 {
		found.window = windowNames[strings.ToLower(name)]
	}
	return found
}

// windowOfLimit is the shortest window among the policies with this limit.
func windowOfLimit(policies []policy, limit float64) (window time.Duration) {
	for _, p := range policies {
		if p.limit == limit && p.window != 0 && (window == 0 || p.window < window) {
			window = p.window
		}
	}
	return window
}

// draftQuotas reads the RateLimit field of the IETF drafts from -07 on.
func draftQuotas(field string, policies []policy, now time.Time) []Quota {
	var quotas []Quota
	add := func(q Quota, reset any) {
		if reset != nil {
			wait := figure(reset)
			if wait == NotGiven || wait > maxWait.Seconds() {
				return
			}
			q.ResetsAt = now.Add(time.Duration(wait) * time.Second)
		}
		if q.plausible(now) && q.Unit != "concurrent-requests" {
			quotas = append(quotas, q)
		}
	}

	for _, item := range items(field) {
		if name := text(item.Value); name != "" {
			p := policyNamed(policies, name)
			// Draft -12 renamed r to a, and t to w.
			remaining := figure(param(item, "r", "a"))
			add(Quota{Limit: p.limit, Remaining: remaining, Window: p.window, Unit: p.unit}, param(item, "t", "w"))
		}
	}
	// Draft -07 is a dictionary: limit=600, remaining=12, reset=30.
	if dict, err := httpsfv.UnmarshalDictionary([]string{field}); err == nil {
		limit, remaining := figure(member(dict, "limit")), figure(member(dict, "remaining"))
		add(Quota{Limit: limit, Remaining: remaining, Window: windowOfLimit(policies, limit)}, member(dict, "reset"))
	}
	return quotas
}

// items parses a structured list. A malformed one is empty.
func items(field string) []httpsfv.Item {
	list, err := httpsfv.UnmarshalList([]string{field})
	if err != nil {
		return nil
	}
	var found []httpsfv.Item
	for _, m := range list {
		if item, ok := m.(httpsfv.Item); ok {
			found = append(found, item)
		}
	}
	return found
}

// param is the first of the named parameters that the item has, or nil.
func param(item httpsfv.Item, names ...string) any {
	for _, name := range names {
		if value, ok := item.Params.Get(name); ok {
			return value
		}
	}
	return nil
}

func member(dict *httpsfv.Dictionary, name string) any {
	m, _ := dict.Get(name)
	item, _ := m.(httpsfv.Item)
	return item.Value
}

func figure(value any) float64 {
	if n, ok := value.(int64); ok && n >= 0 && n <= maxAmount {
		return float64(n)
	}
	return NotGiven
}

// text takes a token as well as a string, since some drafts left names unquoted.
func text(value any) string {
	if token, ok := value.(httpsfv.Token); ok {
		return string(token)
	}
	s, _ := value.(string)
	return s
}
