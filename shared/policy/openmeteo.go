package policy

import (
	"net/url"
	"strconv"
	"strings"
	"time"
)

// openMeteoWeight is how Open-Meteo's limiter counts a call: each location
// costs one for up to ten variables over up to two weeks, and more in
// proportion beyond that. Every model, and every ensemble member, repeats the
// variables.
func openMeteoWeight(call *url.URL) float64 {
	query := call.Query()
	variables := 0
	for _, section := range []string{"current", "minutely_15", "hourly", "daily", "weekly", "monthly"} {
		variables += len(listed(query, section))
	}
	if query.Get("current_weather") == "true" {
		variables += 5
	}
	variables *= modelRuns(call.Path, listed(query, "models"))

	weight := 0.0
	starts, ends := listed(query, "start_date"), listed(query, "end_date")
	for location := range max(1, len(listed(query, "latitude")), len(starts)) {
		days := number(query, "past_days", 0) + number(query, "forecast_days", 7)
		if len(starts) > 0 && len(ends) > 0 {
			days = daysSpanned(starts[min(location, len(starts)-1)], ends[min(location, len(ends)-1)])
		}
		weight += max(1, float64(variables)/10*max(1, days/14))
	}
	return weight
}

// modelRuns counts the models asked for. An ensemble's size depends on its
// model, so the largest in common use stands in for all.
func modelRuns(path string, models []string) int {
	const largestEnsemble = 51
	runs := max(1, len(models))
	if strings.HasSuffix(path, "/ensemble") {
		return runs * largestEnsemble
	}
	return runs
}

// listed returns a parameter's items, whether repeated or separated by commas.
func listed(query url.Values, name string) []string {
	return strings.FieldsFunc(strings.Join(query[name], ","), func(r rune) bool { return r == ',' })
}

func number(query url.Values, name string, fallback float64) float64 {
	if n, err := strconv.ParseUint(query.Get(name), 10, 16); err == nil {
		return float64(n)
	}
	return fallback
}

// daysSpanned counts both ends. A call with a malformed date fails, and costs the least.
func daysSpanned(start, end string) float64 {
	from, errFrom := time.Parse(time.DateOnly, start)
	to, errTo := time.Parse(time.DateOnly, end)
	if errFrom != nil || errTo != nil {
		return 0
	}
	return to.Sub(from).Hours()/24 + 1
}
