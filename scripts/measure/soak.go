//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// soakPace makes 5 million of each in ten minutes.
	soakPace      = 5_000_000.0 / 600
	soakBatch     = 20
	soakCeilingMB = 200
)

// soak sends new paths, user agents, ids and addresses at a steady pace, and
// fails if the service's memory passes its ceiling.
func soak(duration time.Duration) {
	cupo := startCupo(writeConfig("trusted_proxies = [\"127.0.0.1\"]\n" + siteConfig(1, 0, 1) + alerting(startPeer("constant", ""))))
	client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	total, began := int64(soakPace*duration.Seconds()), time.Now()

	var sent, failed atomic.Int64
	post := func(route, body string, headers ...string) {
		request := must(http.NewRequest(http.MethodPost, "http://"+cupo.address+route, strings.NewReader(body)))
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		response, err := client.Do(request)
		if err != nil {
			failed.Add(1)
			return
		}
		defer response.Body.Close()
		if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode >= 300 {
			failed.Add(1)
		}
	}
	var senders sync.WaitGroup
	for range 48 {
		senders.Go(func() {
			for last := sent.Add(soakBatch); last <= total && time.Since(began) < 2*duration; last = sent.Add(soakBatch) {
				time.Sleep(time.Until(began.Add(time.Duration(float64(last) / soakPace * float64(time.Second)))))
				var visits []string
				for n := last - soakBatch; n < last; n++ {
					visits = append(visits, fmt.Sprintf(`{"path":"/town/%d","user_agent":%q,"ip":"%v"}`, n, distinctAgent(n), distinctAddress(n)))
				}
				post("/visit", "["+strings.Join(visits, ",")+"]", "Authorization", "Bearer "+token)
				for n := last - soakBatch; n < last; n++ {
					post("/allow", fmt.Sprintf(`{"provider":"p0","cost":4,"id":"call-%d","page":"/town/%d"}`, n, n), "Authorization", "Bearer "+token)
					if n%4 == 0 {
						post("/beacon", fmt.Sprintf(`{"path":"/town/%d"}`, n), "User-Agent", distinctAgent(n), "X-Forwarded-For", distinctAddress(n).String())
					}
				}
			}
		})
	}

	var peak float64
	for sample := 1; sample <= 100; sample++ {
		time.Sleep(duration / 100)
		resident := cupo.residentMB()
		if peak = max(peak, resident); sample%10 == 0 {
			row(fmt.Sprint("after ", time.Since(began).Round(time.Second)), "%8d of each  %.0f MB", min(sent.Load(), total), resident)
		}
	}
	senders.Wait()
	row("peak", "%.0f MB, and %d failed requests", max(peak, cupo.residentMB()), failed.Load())
	if peak > soakCeilingMB || failed.Load() > 0 {
		panic("the soak failed")
	}
}

// distinctAgent is by turns a browser, a crawler that nobody has listed, and a doubtful string.
func distinctAgent(n int64) string {
	return fmt.Sprintf([]string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.%d.0 Safari/537.36",
		"Mozilla/5.0 (compatible; Finder%dbot/1.0; +https://example.com/about)",
		chrome + " Odd%d/1.0",
	}[n%3], n)
}

func distinctAddress(n int64) netip.Addr {
	return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n), 15: 1})
}
