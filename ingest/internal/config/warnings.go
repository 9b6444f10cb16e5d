package config

import (
	"slices"

	"github.com/cupo-dev/cupo/shared/amount"
	"github.com/cupo-dev/cupo/shared/policy"
	"github.com/cupo-dev/cupo/shared/window"
)

// warnOfOpenEnds points out where crawlers or jobs could spend a whole quota,
// and where the numbers work against each other.
func (c *checker) warnOfOpenEnds(p *policy.Policy) {
	if p.Shadow {
		c.warn("mode", "is shadow, so nothing is refused")
	}
	capped := p.Crawlers.PagesPerDay != policy.Unlimited
	if capped && len(p.Pages) == 0 {
		c.warn("crawlers.pages_per_day", "has no effect without [[pages]]")
	}
	for _, provider := range p.Providers {
		key := "providers." + provider.Name
		pageCost := costliestPage(p, provider)
		crawlers := budgetOf(provider, policy.CrawlerKind)
		switch {
		case crawlers == nil && (!capped || pageCost == 0):
			c.warn(key, `crawlers are unbounded here: add crawler = { per = "day", max = … } under [%s.budgets]`, key)
		case crawlers != nil && capped && crawlers.Per == window.Day && p.Crawlers.PagesPerDay > int64(crawlers.Max/max(pageCost, 1)):
			c.warn(key+".budgets.crawler", "pays for only %d of the %d pages_per_day, so it runs out before pacing and the search engines' share can work",
				crawlers.Max/max(pageCost, 1), p.Crawlers.PagesPerDay)
		}
		if budgetOf(provider, policy.JobKind) == nil {
			c.warn(key, `jobs with no budget of their own are unbounded here: add job = { per = "day", max = … } under [%s.budgets]`, key)
		}
	}
}

func budgetOf(provider *policy.Provider, kind policy.ConsumerKind) *policy.Budget {
	if i := slices.IndexFunc(provider.Budgets, func(b policy.Budget) bool { return b.Consumer == policy.Consumer{Kind: kind} }); i >= 0 {
		return &provider.Budgets[i]
	}
	return nil
}

func costliestPage(p *policy.Policy, provider *policy.Provider) (most amount.Amount) {
	for _, page := range p.Pages {
		for _, cost := range page.Costs {
			if cost.Provider == provider.Name {
				most = max(most, cost.Amount)
			}
		}
	}
	return most
}
