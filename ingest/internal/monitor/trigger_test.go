package monitor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cupo-dev/cupo/shared/alert"
	"github.com/cupo-dev/cupo/shared/report"
)

func triggered(keys string) string {
	return watching("month", 1_000_000) + `min_volume = 1e6
[[pages]]
match = "/town/*"
fresh_for = "1h"
costs = { fines = 4 }
[jobs.map]
serves = "/map"
[[triggers]]
name = "Decide"
` + keys
}

func expectTrigger(t *testing.T, r *report.Report, value float64, days int, met bool) {
	t.Helper()
	if got := r.Triggers[0]; got.Value == nil || *got.Value != value || got.Days != days || got.Met != met {
		t.Errorf("got %+v with value %v; want %v over %d days, met %v", got, *got.Value, value, days, met)
	}
}

func TestATriggerAlertsOnceWhenItsAverageIsMet(t *testing.T) {
	var s story
	for d, pages := range []int{2, 2, 2, 8, 11, 20, 20} {
		for page := range pages {
			s.visit(clock(d, 9, page), fmt.Sprint("/town/", page))
			s.add(clock(d, 10, page), "visit", fmt.Sprintf(`"path":"/town/far-%d","user_agent":"Googlebot/2.1"`, page))
		}
	}
	sent, final := s.play(t, triggered("metric = \"cold_pages_per_day\"\nabove = 6\nover = \"3d\"\naction = \"Precompute.\""))
	sent.expect(t, "trigger firing 6 00:00")
	if a := sent[0]; *a.Trigger.Value != 7 || a.Action != "Precompute." {
		t.Errorf("%+v", a)
	}
	expectTrigger(t, final, 17, 3, true)
}

func TestAGapIsNotAZeroAndNorIsADayThatHasOnlyBegun(t *testing.T) {
	var s story
	for _, d := range []int{0, 1, 4, 5} {
		s.steady(clock(d, 0, 30), clock(d, 15, 0), time.Hour, 1, "")
	}
	sent, final := s.play(t, triggered("metric = \"spend_per_day\"\nbelow = 14"))
	sent.expect(t)
	expectTrigger(t, final, 15, 4, false)
}

func TestATriggerBelowWaitsForAWholeDay(t *testing.T) {
	var s story
	s.steady(0, 3*day, 6*time.Hour, 1, "")
	sent, _ := s.play(t, triggered("metric = \"spend_per_day\"\nbelow = 14"))
	sent.expect(t, "trigger firing 2 00:00")
}

func TestRatios(t *testing.T) {
	var s story
	s.spend(0, 10, "")
	s.spend(time.Hour, 90, `"job":"map"`)
	s.spend(day, 100, `"job":"map"`)
	sent, final := s.play(t, triggered("metric = \"people_share\"\nabove = 0.5"))
	sent.expect(t)
	expectTrigger(t, final, 0.05, 2, false)

	_, final = s.play(t, triggered("metric = \"cost_per_view\"\nabove = 100"))
	expectTrigger(t, final, 190, 2, true)
	for range 2 {
		s.add(day, "beacon", `"path":"/map","user_agent":"Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"`)
	}
	_, final = s.play(t, triggered("metric = \"cost_per_view\"\nabove = 100"))
	expectTrigger(t, final, 95, 2, false)
}

func TestATriggerGoesToItsProvidersAlertsOrToEachChannelOnce(t *testing.T) {
	others := `
[providers.maps]
limits = [{ per = "day", max = 1000 }]
[[alerts]]
provider = "maps"
owner = "Same channel"
action = "Look."
notify = [{ kind = "webhook", url_env = "NOT_SET" }]
[[alerts]]
provider = "maps"
owner = "Other channel"
action = "Look."
notify = [{ kind = "slack", url_env = "NOT_SET" }]`
	var s story
	s.spend(0, 10, "")
	for keys, want := range map[string]string{"": "Purchasing, Other channel", `provider = "fines"`: "Purchasing"} {
		sent, _ := s.play(t, triggered("metric = \"spend_per_day\"\nabove = 5\n"+keys+others))
		var owners []string
		for _, a := range sent.of(alert.Trigger) {
			owners = append(owners, a.Owner)
		}
		if got := strings.Join(owners, ", "); got != want {
			t.Errorf("with %q, told %s", keys, got)
		}
	}
}
