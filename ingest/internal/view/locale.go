package view

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cupo-dev/cupo/shared/amount"
)

// Languages lists the languages of the text and the page. The first is the default.
var Languages = []string{"en", "es"}

// A locale puts words, numbers and times in one language.
type locale struct {
	// phrases translates from English.
	phrases map[string]string
	// separators turns an English number into a local one.
	separators *strings.Replacer
	// now is what times are told from. In a replay it is not the reader's today.
	now    time.Time
	replay bool
}

var swapSeparators, keepSeparators = strings.NewReplacer(",", ".", ".", ","), strings.NewReplacer()

func localeOf(language string) locale {
	if language == "es" {
		return locale{phrases: spanish(), separators: swapSeparators}
	}
	return locale{separators: keepSeparators}
}

// say translates a phrase and fills it in.
func (l *locale) say(phrase string, args ...any) string {
	if phrase = l.term(phrase); len(args) == 0 {
		return phrase
	}
	return fmt.Sprintf(phrase, args...)
}

// term translates a word that is not known until run time, if it can.
func (l *locale) term(english string) string { return cmp.Or(l.phrases[english], english) }

// counted is say for a phrase that starts with a count.
func (l *locale) counted(n int64, one, many string) string {
	if n == 1 {
		return l.say(one, "1")
	}
	return l.say(many, l.count(n))
}

func (l *locale) count(n int64) string { return l.separators.Replace(humanize.Comma(n)) }

// amount is exact.
func (l *locale) amount(a amount.Amount) string { return l.separators.Replace(a.String()) }

// rough is for averages and forecasts: 7,493, 15.2 or 0.04.
func (l *locale) rough(x float64) string {
	scale := 1.0
	if size := math.Abs(x); size < 1 {
		scale = 1000
	} else if size < 100 {
		scale = 10
	}
	return l.separators.Replace(humanize.Commaf(math.Round(x*scale) / scale))
}

// percent never rounds to nothing or to all.
func (l *locale) percent(share float64) string {
	switch p := 100 * share; {
	case p > 0 && p < 0.05:
		return "<" + l.say("%s%%", l.rough(0.1))
	case p > 99 && p < 100:
		return l.say("%s%%", l.rough(math.Floor(p*10)/10))
	case p < 10:
		return l.say("%s%%", l.rough(math.Round(p*10)/10))
	default:
		return l.say("%s%%", l.rough(math.Round(p)))
	}
}

func (l *locale) duration(d time.Duration) string {
	switch {
	case d < time.Minute:
		return l.say("under a minute")
	case d < 90*time.Minute:
		return l.count(int64(d.Round(time.Minute)/time.Minute)) + " min"
	case d < 48*time.Hour:
		return l.count(int64(d.Round(time.Hour)/time.Hour)) + " h"
	default:
		return l.say("%s days", l.count(int64(math.Round(d.Hours()/24))))
	}
}

func (l *locale) ago(t time.Time) string { return l.say("%s ago", l.duration(l.now.Sub(t))) }

// date is "20 Aug", with the year if it is not now's.
func (l *locale) date(t time.Time) string {
	if t.Year() != l.now.Year() {
		return l.fullDate(t)
	}
	return l.dayAndMonth(t)
}

func (l *locale) dayAndMonth(t time.Time) string {
	return fmt.Sprintf("%d %s", t.Day(), l.term(t.Format("Jan")))
}

func (l *locale) fullDate(t time.Time) string {
	return l.dayAndMonth(t) + t.Format(" 2006")
}

const clock = "15:04"

// stamp is a time for a table.
func (l *locale) stamp(t time.Time) string { return l.date(t) + " " + t.Format(clock) }

// when is a time to come, for a sentence. It names the zone if that is not the site's.
func (l *locale) when(t time.Time) string {
	at := t.Format(clock)
	if t.Format("-0700") != t.In(l.now.Location()).Format("-0700") {
		at += " " + zone(t)
	}
	switch days := daysBetween(l.now.In(t.Location()), t); {
	case days == 0 && !l.replay:
		return l.say("today %s", at)
	case days == 1 && !l.replay:
		return l.say("tomorrow %s", at)
	case days >= 0 && days < 7:
		return l.say("%s %s", l.term(t.Weekday().String()), at)
	default:
		return l.say("%s %s", l.date(t), at)
	}
}

// zone is "CET", or "UTC−03" where the zone has no letters.
func zone(t time.Time) string {
	name, _ := t.Zone()
	if strings.ContainsAny(name, "+-") {
		return "UTC" + strings.Replace(name, "-", "−", 1) // a minus, at which no line breaks
	}
	return name
}

func daysBetween(from, to time.Time) int {
	date := func(t time.Time) time.Time { return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC) }
	return int(date(to).Sub(date(from)) / (24 * time.Hour))
}
