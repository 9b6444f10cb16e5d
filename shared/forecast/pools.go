package forecast

import "math"

// pools average each hour of the day three ways: over every day, over workdays
// or weekends, and over one weekday. A narrower pool is truer but noisier, so
// each is believed as far as it predicted the days left out of it.
type pools struct {
	all     [hoursPerDay]average
	kind    [2][hoursPerDay]average
	weekday [daysPerWeek][hoursPerDay]average

	// leftOut has each hour's means without its own day.
	leftOut []estimates

	kindShare, weekdayShare float64
}

type average struct{ total, weight float64 }

func (a *average) add(value, weight float64) {
	a.total += value * weight
	a.weight += weight
}

// without leaves one value out. A pool of only odd days leans on the wider one.
func (a average) without(value, weight, wider float64) float64 {
	const widerWeight = 0.01
	return max(0, a.total-value*weight+wider*widerWeight) / (a.weight - weight + widerWeight)
}

func dayKind(weekday int) int {
	const saturday = 5
	return weekday / saturday
}

func poolDays(c calendar, shapes, known, trust []float64) *pools {
	p := &pools{leftOut: make([]estimates, len(shapes))}
	weights := make([]float64, len(shapes))
	for day := range c.days() {
		weight := trust[day] * math.Exp2(-float64(c.days()-1-day)/rhythmHalfLife)
		weekday := c.weekday(day)
		for hour := range hoursPerDay {
			i := day*hoursPerDay + hour
			weights[i] = weight * known[i]
			p.all[hour].add(shapes[i], weights[i])
			p.kind[dayKind(weekday)][hour].add(shapes[i], weights[i])
			p.weekday[weekday][hour].add(shapes[i], weights[i])
		}
	}
	for i := range p.leftOut {
		p.leftOut[i] = p.means(c.weekday(i/hoursPerDay), i%hoursPerDay, shapes[i], weights[i])
	}
	p.fitShares(shapes, weights)
	return p
}

// estimates are one hour's mean in each pool.
type estimates struct{ all, kind, weekday float64 }

func (p *pools) means(weekday, hour int, leftOut, weight float64) (e estimates) {
	e.all = ratio(max(0, p.all[hour].total-leftOut*weight), p.all[hour].weight-weight, 1)
	e.kind = p.kind[dayKind(weekday)][hour].without(leftOut, weight, e.all)
	e.weekday = p.weekday[weekday][hour].without(leftOut, weight, e.kind)
	return e
}

func (p *pools) blend(e estimates) float64 {
	wide := e.all + p.kindShare*(e.kind-e.all)
	return wide + p.weekdayShare*(e.weekday-wide)
}

// fitShares finds each share by least squares, the wider one first.
func (p *pools) fitShares(shapes, weights []float64) {
	type block struct {
		estimates
		actual, weight float64
	}
	blocks := make([]block, len(shapes)/blockHours)
	for i, weight := range weights {
		if weight > 0 {
			b, e := &blocks[i/blockHours], p.leftOut[i]
			b.all, b.kind, b.weekday = b.all+e.all, b.kind+e.kind, b.weekday+e.weekday
			b.actual, b.weight = b.actual+shapes[i], weight
		}
	}
	fit := func(ends func(block) (wide, narrow float64)) float64 {
		var along, length float64
		for _, b := range blocks {
			wide, narrow := ends(b)
			along += b.weight * (narrow - wide) * (b.actual - wide)
			length += b.weight * (narrow - wide) * (narrow - wide)
		}
		// With next to no evidence, the share is a half.
		const prior = 0.1
		return clamp((along+prior/2)/(length+prior), 0, 1)
	}
	p.kindShare = fit(func(b block) (float64, float64) { return b.all, b.kind })
	p.weekdayShare = fit(func(b block) (float64, float64) { return b.all + p.kindShare*(b.kind-b.all), b.weekday })
}
