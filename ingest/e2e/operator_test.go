package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/cupo-dev/cupo/ingest/internal/cupotest"
)

func TestTheOperatorsStory(t *testing.T) {
	t.Parallel()
	const sweep, counter = "the-sweep-token", "the-counter-token"
	hook := newReceiver(t, nil)
	n := cupotest.Start(t, `
[providers.fines]
unit = "plates"
timezone = "America/Argentina/Buenos_Aires"
limits = [{ per = "month", max = 10000, starts_on = 15 }]

[[tokens]]
env = "SWEEP_TOKEN"
team = "sweep"
environment = "production"

[[tokens]]
env = "COUNTER_TOKEN"
team = "counter"
`+alertTo(hook), "SWEEP_TOKEN="+sweep, "COUNTER_TOKEN="+counter)
	lookUp := func(token string, plates int) cupotest.Reply {
		return n.Post("/allow", token, fmt.Sprintf(`{"provider":"fines","cost":%d}`, plates))
	}
	operate := func(args ...string) string {
		result := n.Run(append(args, "--author", "Operations")...)
		if result.Status != 0 {
			t.Fatal(result.Stderr)
		}
		return result.Stdout
	}

	mustContain(t, operate("adjust", "fines", "--used", "6200", "--reason", "Opening balance"), "3,800 left")
	lookUp(counter, 20)
	lookUp(sweep, 20)
	if posing := n.Post("/allow", sweep, `{"provider":"fines","team":"counter"}`); posing.Status != http.StatusForbidden {
		t.Errorf("one team spent as another: %d %s", posing.Status, posing.JSON)
	}

	// With no history at all, the sweep is caught before the 80% level.
	for range 50 {
		lookUp(sweep, 20)
	}
	spike := hook.await("spike firing")
	mustBe(t, "team:sweep 1", spike.Get("consumer"), len(hook.all()))
	for range 50 {
		lookUp(sweep, 20)
	}
	level := hook.await("level firing")
	mustBe(t, "fines plates month team:sweep Purchasing", level.Get("provider"), level.Get("unit"), level.Get("window"), level.Get("consumer"), level.Get("owner"))
	if left := level.Number("remaining"); left > 2000 || left < 1760 || level.Number("rate") <= 0 {
		t.Errorf("the figures are off: %s", level.JSON)
	}
	mustContain(t, level.Get("text").(string), "of 10,000 plates left this month", "Runs out: ", "Action: Pause the sweep and ask for a top-up.")

	operate("pause", "team:sweep", "--reason", "It is running away")
	mustBe(t, "paused true", lookUp(sweep, 1).Get("reason"), lookUp(counter, 10).Get("allowed"))
	mustBe(t, "true", hook.await("spike resolved").Get("key") == spike.Get("key"))

	operate("adjust", "fines", "--top-up", "5000", "--reason", "Order 1234")
	recovery := hook.await("level resolved")
	mustBe(t, "true 6750", recovery.Get("key") == level.Get("key"), recovery.Number("remaining"))
	operate("resume", "team:sweep", "--reason", "The loop is mended")
	mustBe(t, "true", lookUp(sweep, 1).Get("allowed"))

	// The provider's own count turns out to be higher.
	n.Post("/settle", counter, `{"provider":"fines","status":200,"headers":{"X-RateLimit-Limit":"15000","X-RateLimit-Remaining":"6349"}}`)
	mustBe(t, "400", hook.await("drift firing").Number("unexplained"))

	report := awaitDelivery(t, n, "sent")
	mustBe(t, "5 8651 2021 30", len(hook.all()), report.Number("providers", "fines", "limits", 0, "used"),
		report.Number("providers", "fines", "by_team", "sweep", "spent"), report.Number("providers", "fines", "by_team", "counter", "spent"))
	mustContain(t, string(report), "Opening balance", "It is running away", "Order 1234", "Operations")
}
