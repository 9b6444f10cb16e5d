package report

import (
	"errors"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/cupo-dev/cupo/shared/window"
	"github.com/cupo-dev/cupo/shared/wire"
)

func zone(name string) *time.Location {
	loc, err := time.LoadLocation(name)
	if err != nil {
		panic(err)
	}
	return loc
}

func TestAPeriodFallsOnTheCalendarOfItsZone(t *testing.T) {
	madrid := zone("Europe/Madrid")
	now, earliest := time.Date(2026, 10, 27, 9, 30, 0, 0, madrid), time.Date(2026, 3, 1, 15, 0, 0, 0, madrid)
	contract := window.Schedule{Per: window.Month, Location: madrid, StartsOn: 15}.At(now)
	for _, c := range []struct{ name, from, to, want string }{
		{"", "", "", "2026-10-27T00:00:00+01:00 2026-10-28T00:00:00+01:00"},
		{" 7D", "", "", "2026-10-21T00:00:00+02:00 2026-10-28T00:00:00+01:00"},
		{"30d", "", "", "2026-09-28T00:00:00+02:00 2026-10-28T00:00:00+01:00"},
		{"window", "", "", "2026-10-15T00:00:00+02:00 2026-11-15T00:00:00+01:00"},
		{"", "2026-10-25", "2026-10-25", "2026-10-25T00:00:00+02:00 2026-10-26T00:00:00+01:00"},
		{"", "2026-10-26", "", "2026-10-26T00:00:00+01:00 2026-10-28T00:00:00+01:00"},
		{"", "", "2026-03-02", "2026-03-01T00:00:00+01:00 2026-03-03T00:00:00+01:00"},
		{"", "2026-10-26t06:45:00z", "2026-10-26T12:10:00 01:00", "2026-10-26T07:00:00+01:00 2026-10-26T12:10:00+01:00"},
		{"", "2027-01-01", "", "2027-01-01T00:00:00+01:00 2027-01-01T00:00:00+01:00"},
	} {
		p, err := ParsePeriod(c.name, c.from, c.to, madrid)
		span := p.in(now, earliest, contract)
		if got := span.From.Format(time.RFC3339) + " " + span.To.Format(time.RFC3339); err != nil || got != c.want {
			t.Errorf("%q %q %q: got %s (%v), want %s", c.name, c.from, c.to, got, err, c.want)
		}
	}
}

func TestABadPeriodNamesItsField(t *testing.T) {
	for _, c := range [][4]string{
		{"week", "", "", "period"}, {"range", "", "", "period"}, {"7d", "2026-08-01", "", "period"}, {"", "01/08/2026", "", "from"},
		{"", "", "2026-02-30", "to"}, {"", "2026-08-02", "2026-08-01", "to"}, {"", "0001-01-01", "", "from"},
	} {
		_, err := ParsePeriod(c[0], c[1], c[2], time.UTC)
		if fault, ok := errors.AsType[*wire.FieldError](err); !ok || fault.Field != c[3] {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func FuzzParsePeriod(f *testing.F) {
	f.Add("7d", "", "")
	f.Add("", "2026-08-01", "2026-08-20T06:00:00-03:00")
	havana := zone("America/Havana")
	now := time.Date(2026, 8, 20, 0, 0, 0, 0, havana)
	f.Fuzz(func(t *testing.T, name, from, to string) {
		p, err := ParsePeriod(name, from, to, havana)
		if span := p.in(now, now, window.Days(havana).At(now)); err == nil && span.To.Before(span.From) {
			t.Errorf("it runs backwards: %+v", span)
		}
	})
}
