package alert

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cupo-dev/cupo/shared/policy"
)

// Drill returns a made-up alert that shows what a rule's real ones look like.
func Drill(rule *Rule, p *policy.Provider, now time.Time) Alert {
	const level = 0.8
	limit := p.Limits[0]
	open := limit.At(now)
	key := "drill:" + rule.Provider + ":" + rule.ID + ":" + strconv.FormatInt(now.UnixMilli(), 10)
	a := Alert{
		Kind: Level, State: Firing, Key: key, ID: key + ":" + string(Firing), At: now.In(p.Location).Truncate(time.Second), Drill: true,
		Provider: p.Name, Team: rule.Team, Owner: rule.Owner, Action: rule.Action, Level: level,
		Used: limit.Max.Times(level), Max: limit.Max, Unit: p.Unit, Window: limit.Per, ResetsAt: open.End,
	}
	a.Remaining = a.Max - a.Used
	left := max(open.End.Sub(now)/2, time.Second)
	a.setPace(a.Remaining.Float()/left.Hours(), now.Add(left))
	a.write(rule)
	return a
}

// write fills in the title and the text.
func (a *Alert) write(rule *Rule) {
	words := phrasebooks[rule.Language]
	fill := strings.NewReplacer(a.blanks(words, rule.Team)...).Replace
	var lines []string
	for _, id := range a.lines() {
		lines = append(lines, fill(words[id]))
	}
	a.Title, a.Text = lines[0], strings.Join(lines[1:], "\n")
}

// lines lists the phrases of the message, beginning with its title.
func (a *Alert) lines() []string {
	title := string(a.Kind)
	switch {
	case a.Drill:
		title = "drill"
	case a.closeCall:
		title = "close call"
	case a.Paused:
		title += " paused"
	case a.Store != nil && a.Store.Name == "kv":
		title = "kv"
	case !a.HeldUntil.IsZero():
		title += " by provider"
	case a.Kind == Silence && a.State == Firing && a.LastHeard.IsZero():
		title += " so far"
	}
	if a.State == Resolved {
		return []string{title + " resolved", "balance", "rate", a.runsOutLine(), "owner", "past action"}
	}

	lines := []string{title}
	switch {
	case a.Kind == Spike && a.UsualRate == nil:
		lines = append(lines, "spike without history")
	case a.Drill, a.Kind == Spike, a.Kind == Drift, a.Kind == Store, a.Kind == Trigger:
		lines = append(lines, title+" detail")
	case a.Consumer != "" && a.Kind != Silence:
		lines = append(lines, "spender")
	}
	return append(lines, "balance", "rate", a.runsOutLine(), "owner", "action")
}

func (a *Alert) runsOutLine() string {
	switch {
	case a.RunsOutAt == nil:
		return "lasts"
	case !a.RunsOutAt.After(a.At):
		return "ran out"
	case a.closeCall:
		return "nearly runs out"
	case a.tentative:
		return "may run out"
	default:
		return "runs out"
	}
}

// blanks pairs each blank in a phrase with its text.
func (a *Alert) blanks(words phrasebook, watchedTeam string) []string {
	number := func(value float64) string {
		return words.numerals().Replace(humanize.Commaf(math.Round(value*1000) / 1000))
	}
	roughly := func(value float64) string {
		if value >= 10 {
			return number(math.Round(value))
		}
		return number(math.Round(value*10) / 10)
	}
	date := func(t time.Time) string { return t.In(a.At.Location()).Format("2006-01-02 15:04 MST") }
	name, who := a.Provider, a.Consumer
	if team := "team:" + a.Team; watchedTeam != "" {
		name += " (team:" + watchedTeam + ")"
	} else if a.Team != "" && who != team {
		who += " (" + team + ")"
	}
	blanks := []string{
		"{provider}", name, "{consumer}", cmp.Or(words["consumer "+who], who), "{unit}", a.Unit, "{window}", words[string(a.Window)],
		"{remaining}", number(a.Remaining.Float()), "{max}", number(a.Max.Float()), "{unexplained}", number(a.Unexplained.Float()),
		"{percent}", number(math.Floor(100*a.Used.Float()/a.Max.Float() + 1e-9)),
		"{rate}", roughly(a.Rate), "{usual}", roughly(*cmp.Or(a.UsualRate, new(0.0))),
		"{resets}", date(a.ResetsAt), "{runs out}", date(*cmp.Or(a.RunsOutAt, &a.At)),
		"{held until}", date(a.HeldUntil), "{last heard}", date(a.LastHeard),
		"{owner}", a.Owner, "{action}", a.Action,
	}
	if fault := a.Store; fault != nil {
		blanks = append(blanks, "{store}", fault.Name, "{fault}", cmp.Or(words["kv "+fault.Detail], fault.Detail))
	}
	if t := a.Trigger; t != nil {
		side := words["above"]
		if t.Below != nil {
			side = words["below"]
		}
		blanks = append(blanks, "{name}", t.Name, "{metric}", t.Metric, "{value}", number(*t.Value), "{side}", side,
			"{threshold}", number(*cmp.Or(t.Above, t.Below)), "{days}", strconv.Itoa(t.Days), "{over}", strconv.Itoa(t.OverDays))
	}
	return blanks
}
