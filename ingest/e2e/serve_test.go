package e2e

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cupo-dev/cupo/ingest/internal/cupotest"
)

// monthOf is a config with one provider, "p". Its window is a month, so that a
// test is unlikely to straddle a reset.
func monthOf(limit int) string {
	return fmt.Sprintf("[providers.p]\nlimits = [{ per = \"month\", max = %d }]\n", limit)
}

func usedOf(n *cupotest.Node) float64 {
	return n.Report().Number("providers", "p", "limits", 0, "used")
}

func spendOn(n *cupotest.Node, cost float64) cupotest.Reply {
	return n.Post("/allow", cupotest.AppToken, fmt.Sprintf(`{"provider":"p","cost":%g}`, cost))
}

func mustBe(t *testing.T, want string, got ...any) {
	t.Helper()
	if text := fmt.Sprintln(got...); text != want+"\n" {
		t.Fatalf("got %s, want %s", text[:len(text)-1], want)
	}
}

func mustContain(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("want %q in:\n%s", want, text)
		}
	}
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSIGKILLUnderLoadForgetsNoAcknowledgedGrant(t *testing.T) {
	t.Parallel()
	const workers = 16
	node := cupotest.Start(t, monthOf(1e9))
	random := rand.New(rand.NewPCG(1, 2))
	var acknowledged, sent atomic.Int64
	for round := range 20 {
		var load sync.WaitGroup
		var lastAcknowledged [workers]string
		url := node.URL + "/allow"
		for worker := range workers {
			load.Go(func() {
				for {
					body := fmt.Sprintf(`{"provider":"p","id":"%d"}`, sent.Add(1))
					if reply, err := cupotest.Send(url, cupotest.AppToken, body); err != nil || reply.Status != http.StatusOK {
						return
					}
					acknowledged.Add(1)
					lastAcknowledged[worker] = body
				}
			})
		}
		goal := acknowledged.Load() + 50 + random.Int64N(500)
		cupotest.Eventually(t, "some load", func() bool { return acknowledged.Load() >= goal })
		node.Kill()
		load.Wait()

		node.Restart()
		used := usedOf(node)
		if used < float64(acknowledged.Load()) || used > float64(sent.Load()) {
			t.Fatalf("round %d: %v used, after %d acknowledged of %d sent", round, used, acknowledged.Load(), sent.Load())
		}
		for _, body := range lastAcknowledged {
			if body != "" {
				node.Post("/allow", cupotest.AppToken, body)
			}
		}
		mustBe(t, fmt.Sprint(used, used), usedOf(node), node.Post("/report?period=window", cupotest.AdminToken, "").Number("providers", "p", "by_class", "person", "spent"))
		acknowledged.Store(int64(used))
	}
}

func TestARestartKeepsALongWindow(t *testing.T) {
	t.Parallel()
	node := cupotest.Start(t, monthOf(800))
	spendOn(node, 790)
	node.Kill()
	node.Restart()
	mustBe(t, "429 200", spendOn(node, 20).Status, spendOn(node, 10).Status)
}

func TestReloadKeepsTheLastGoodConfig(t *testing.T) {
	t.Parallel()
	node := cupotest.Start(t, monthOf(10))
	reload := func(config, logged string) {
		node.WriteConfig(config)
		node.Signal(syscall.SIGHUP)
		cupotest.Eventually(t, logged, func() bool { return strings.Contains(node.Output(), logged) })
	}
	spendOn(node, 10)
	reload(monthOf(99)+"colour = 1\n", "keeping the last good config")
	mustBe(t, "429", spendOn(node, 1).Status)
	reload(monthOf(15), "reloaded")
	mustBe(t, "200 15", spendOn(node, 5).Status, usedOf(node))
}

func TestSIGTERMFinishesRequestsUnderWay(t *testing.T) {
	t.Parallel()
	node := cupotest.Start(t, monthOf(10))
	node.Post("/visit", cupotest.AppToken, `{"path":"/","user_agent":"curl/8"}`)
	address, body := strings.TrimPrefix(node.URL, "http://"), `{"provider":"p","cost":3}`
	connection, err := net.Dial("tcp", address)
	mustSucceed(t, err)
	defer connection.Close()
	fmt.Fprintf(connection, "POST /allow HTTP/1.1\r\nHost: cupo\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", cupotest.AppToken, len(body))
	replies := bufio.NewReader(connection)
	status := func() int {
		response, err := http.ReadResponse(replies, nil)
		mustSucceed(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	mustBe(t, "100", status())

	node.Signal(syscall.SIGTERM)
	cupotest.Eventually(t, "the listener to close", func() bool {
		other, err := net.Dial("tcp", address)
		return err != nil || other.Close() != nil
	})
	fmt.Fprint(connection, body)
	mustBe(t, "200", status())
	node.Stop()
	node.Restart()
	mustBe(t, "3 1", usedOf(node), node.Report().Number("traffic", "crawler", "visits"))
}

func TestASlowRequestIsCutOff(t *testing.T) {
	t.Parallel()
	node := cupotest.Start(t, monthOf(10))
	for name, start := range map[string]string{
		"headers": "POST /allow HTTP/1.1\r\nHost: cupo\r\n",
		"body":    "POST /beacon HTTP/1.1\r\nHost: cupo\r\nContent-Length: 100\r\n\r\n{",
	} {
		t.Run(name, func(t *testing.T) {
			connection, err := net.Dial("tcp", strings.TrimPrefix(node.URL, "http://"))
			mustSucceed(t, err)
			defer connection.Close()
			fmt.Fprint(connection, start)
			t.Parallel()
			mustSucceed(t, connection.SetReadDeadline(time.Now().Add(5*time.Minute)))
			_, err = io.ReadAll(connection)
			mustSucceed(t, err)
		})
	}
}

func TestASecondProcessOnTheFolderIsRefused(t *testing.T) {
	t.Parallel()
	result := cupotest.Start(t, monthOf(10)).Run("serve", "--listen", "127.0.0.1:0")
	mustBe(t, "1", result.Status)
	mustContain(t, result.Stderr, "cupo-data is in use by another cupo process")
}

func TestMissingTokensAreMadeOnceAndKeptPrivate(t *testing.T) {
	t.Parallel()
	node := cupotest.Start(t, monthOf(10), "CUPO_TOKEN=", "CUPO_ADMIN_TOKEN=")
	path := filepath.Join(node.Dir, "cupo-data", "tokens.env")
	text, err := os.ReadFile(path)
	mustSucceed(t, err)
	info, err := os.Stat(path)
	mustSucceed(t, err)
	token := strings.TrimPrefix(strings.Fields(string(text))[0], "CUPO_TOKEN=")
	mustContain(t, node.Output(), "cupo-data/tokens.env", "/report")
	mustBe(t, "-rw------- false", info.Mode(), strings.Contains(node.Output(), token))

	node.Stop()
	node.Restart()
	mustBe(t, "200 401 0", node.Post("/allow", token, `{"provider":"p"}`).Status, node.Post("/allow", "", `{"provider":"p"}`).Status, node.Run("report").Status)

	// Deleting a line revokes its token, even if the editor drops the last line's end.
	mustSucceed(t, os.WriteFile(path, []byte(strings.Fields(string(text))[1]), 0o600))
	node.Signal(syscall.SIGHUP)
	cupotest.Eventually(t, "the reload", func() bool { return strings.Contains(node.Output(), "reloaded") })
	mustBe(t, "401 0", node.Post("/allow", token, `{"provider":"p"}`).Status, node.Run("report").Status)
}

func TestNothingAboutVisitorsOrIDsReachesTheDisk(t *testing.T) {
	t.Parallel()
	node := cupotest.Start(t, monthOf(10)+"[[pages]]\nmatch = \"/**\"\nfresh_for = \"1h\"\ncosts = { p = 1 }\n")
	const phone = "Mozilla/5.0 (Linux; Android 14; PRIVATE) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Mobile Safari/537.36"
	mustBe(t, "person", node.Post("/visit", cupotest.AppToken, `{"path":"/a?q=PRIVATE","ip":"203.0.113.77","user_agent":"`+phone+`"}`).Get("class"))
	node.Post("/allow", cupotest.AppToken, `{"provider":"p","id":"PRIVATE","page":"/a?q=PRIVATE","url":"https://example.com/?key=PRIVATE"}`)
	node.Post("/beacon", "", `{"path":"/a?q=PRIVATE"}`)
	node.Stop()
	data, err := os.ReadFile(filepath.Join(node.Dir, "cupo-data", "cupo.db"))
	mustSucceed(t, err)
	kept := string(data) + node.Output()
	mustBe(t, "true false false", strings.Contains(kept, "/a"), strings.Contains(kept, "PRIVATE"), strings.Contains(kept, "203.0.113.77"))
}
