package view

import (
	"time"

	"github.com/cupo-dev/cupo/shared/report"
)

// listedGaps is how many gaps a notice names. The JSON has all.
const listedGaps = 5

func (a *author) notices() []notice {
	var list []notice
	add := func(t tone, title, text string) *notice {
		list = append(list, notice{Tone: t, Title: title, Text: text})
		return &list[len(list)-1]
	}
	if a.Store.Degraded {
		n := add(bad, a.say("The store is degraded."), a.say("People are still served, crawlers and jobs are slowed, and these figures may lag."))
		if a.Store.Detail != "" {
			n.Items = []string{a.Store.Detail}
		}
	}
	if kv := a.Store.KV; kv != nil && kv.State != "ok" {
		why := kvStates.in(a.locale, kv.State)
		if kv.Fault != "" {
			why = kvFaults.in(a.locale, kv.Fault)
		}
		add(warning, a.say("Workers KV is not being updated: %s.", why), a.say("Limits hold, and nothing is lost."))
	}
	if report.Undelivered(a.Alerts, a.now) > 0 {
		add(warning, a.say("An alert has not reached its owner."), a.say("The list of alerts says why."))
	}
	for _, p := range a.Pauses {
		add(warning, a.say("%s is paused.", p.Consumer), a.say("Since %s, by %s: %s", a.local(p.Since), p.Author, p.Reason)).Resume = p.Consumer.String()
	}
	if a.Mode == report.Shadow {
		add(neutral, a.say("Shadow mode."), a.say("Nothing is refused. The tables show what enforcing would have refused and saved."))
	}
	if r := a.Replay; r != nil {
		source := a.counted(r.Lines, "Replay of %s event.", "Replay of %s events.")
		if r.Source != "events" {
			source = a.counted(r.Lines, "Replay of %s line of an access log.", "Replay of %s lines of an access log.")
		}
		add(neutral, source, a.say("Limits and forecasts are as of its last line.")).Items = r.Notes
		if r.BadLines > 0 {
			add(warning, a.counted(r.BadLines, "Skipped %s bad line.", "Skipped %s bad lines."), "").Items = r.Examples
		}
	}
	if len(a.Gaps) > 0 {
		list = append(list, a.gapNotice())
	}
	return list
}

func (a *author) gapNotice() notice {
	n := notice{Tone: neutral, Text: a.say("Cupo was not running. Gaps do not count as zero.")}
	if a.Gaps[0].Reason == report.NoEvents {
		n.Text = a.say("The file has nothing for those days. Gaps do not count as zero.")
	}
	var total time.Duration
	for i, gap := range a.Gaps {
		total += gap.To.Sub(gap.From)
		if len(a.Gaps)-i <= listedGaps {
			n.Items = append(n.Items, a.stamp(gap.From)+" – "+a.stamp(gap.To))
		}
	}
	if earlier := len(a.Gaps) - listedGaps; earlier > 0 {
		n.Items = append(n.Items, a.say("and %d earlier", earlier))
	}
	n.Title = a.say("No data for %s.", a.duration(total))
	return n
}
