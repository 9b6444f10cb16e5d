package wire_test

import (
	"encoding/json"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cupo-dev/cupo/shared/amount"
	"github.com/cupo-dev/cupo/shared/wire"
)

func TestAppendGrantWritesWhatMarshalWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		amounts := rapid.Int64Range(0, int64(amount.Max))
		reply := wire.AllowReply{
			Allowed:   true,
			Granted:   amount.Amount(amounts.Draw(t, "granted")),
			Class:     rapid.SampledFrom(wire.Classes).Draw(t, "class"),
			Basis:     rapid.SampledFrom(wire.Bases).Draw(t, "basis"),
			Remaining: amount.Amount(amounts.Draw(t, "remaining")),
			ResetsAt:  time.Unix(rapid.Int64Range(0, 4e9).Draw(t, "reset"), 0).In(time.FixedZone("", 900*rapid.IntRange(-40, 40).Draw(t, "zone"))),
			Degraded:  rapid.Bool().Draw(t, "degraded"),
		}
		if want, _ := json.Marshal(reply); string(reply.AppendGrant(nil)) != string(want) {
			t.Fatalf("got %s, want %s", reply.AppendGrant(nil), want)
		}
	})
}
