package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/cupo-dev/cupo/ingest/client"
)

func Example() {
	server := standIn()
	defer server.Close()

	// With an empty Config, the client reads CUPO_URL and CUPO_TOKEN.
	cupo, err := client.New(client.Config{URL: server.URL, Token: "app-token"})
	if err != nil {
		log.Print(err)
		return
	}
	defer cupo.Close()
	weather := &http.Client{Transport: cupo.Guard("open-meteo", nil)}

	ctx := client.WithJob(context.Background(), "map")
	for range 2 {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/v1/forecast?latitude=40.4", nil)
		res, err := weather.Do(req)
		if refusal, ok := errors.AsType[*client.Refusal](err); ok {
			fmt.Println(refusal.Limit, "is spent; try again in", refusal.RetryAfter)
			return
		} else if err != nil {
			log.Print(err)
			return
		}
		res.Body.Close()
		fmt.Println(res.Status)
	}
	// Output:
	// 200 OK
	// job:map/day is spent; try again in 1h0m0s
}

// standIn plays both the provider and a Cupo with room for one call.
func standIn() *httptest.Server {
	var spent atomic.Bool
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/allow" && spent.Swap(true) {
			w.WriteHeader(http.StatusTooManyRequests)
			fmt.Fprint(w, `{"allowed":false,"reason":"budget","limit":"job:map/day","retry_after":3600}`)
			return
		}
		fmt.Fprint(w, `{"allowed":true,"settled":1}`)
	}))
}
