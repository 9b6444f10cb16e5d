package balance

import (
	"encoding/json"
	"strings"
	"time"
)

// verdict is the outcome of a call once its body has had its say.
type verdict struct {
	status int
	window time.Duration // the spent window that the body names
	busy   bool          // too many calls at once, which spends no quota
}

func readBody(reply Reply, preset string, policies []policy) verdict {
	said := verdict{status: reply.Status}
	if preset != "aemet" && reply.Status != statusTooManyRequests {
		return said
	}
	var body struct {
		Estado   int      `json:"estado"`            // AEMET
		Reason   string   `json:"reason"`            // Open-Meteo
		Violated []string `json:"violated-policies"` // the draft's problem details
	}
	// A body of another shape leaves the fields empty, and the status speaks alone.
	_ = json.Unmarshal([]byte(reply.Body), &body)

	if preset == "aemet" {
		if body.Estado >= statusBadRequest && reply.Status < statusBadRequest {
			said.status = body.Estado
		}
		said.window = time.Minute // its only limit
		return said
	}
	firstWord, _, _ := strings.Cut(body.Reason, " ")
	said.window = windowNames[strings.ToLower(firstWord)]
	said.busy = strings.HasPrefix(body.Reason, "Too many concurrent requests")
	for _, name := range body.Violated {
		said.window = max(said.window, policyNamed(policies, name).window)
	}
	return said
}
