package classify

import "strings"

// Rule is a user's rule.
type Rule struct {
	Match  string
	Name   string
	Group  Group
	Person bool
}

// Crawler is a row of the built-in table.
type Crawler struct {
	Name        string
	Operator    string
	Group       Group
	DNSSuffixes []string
	RangeURLs   []string
}

var googlebot = Crawler{Name: "Googlebot", Operator: "Google", Group: Search, DNSSuffixes: []string{"googlebot.com"}}

// Lookup returns the table's row for a crawler name.
func Lookup(name string) (Crawler, bool) { return googlebot, name == googlebot.Name }

// Classifier classifies user agents. It is safe for concurrent use.
type Classifier struct{ rules []Rule }

// New returns a classifier that tries rules before everything built in.
func New(rules []Rule) *Classifier { return &Classifier{rules: rules} }

// Classify says who sent userAgent.
func (c *Classifier) Classify(userAgent string) Verdict {
	agent := strings.ToLower(userAgent[:min(len(userAgent), 512)])
	for _, r := range c.rules {
		if strings.Contains(agent, strings.ToLower(r.Match)) {
			if r.Person {
				return Verdict{}
			}
			return Verdict{r.Group, r.Name}
		}
	}
	switch {
	case strings.Contains(agent, "googlebot"):
		return Verdict{Search, googlebot.Name}
	case !strings.HasPrefix(agent, "mozilla/") || strings.Contains(agent, "http"):
		return Verdict{Other, "unknown"}
	}
	return Verdict{}
}
