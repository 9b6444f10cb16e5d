package cupotest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Redis is a private redis-server. It is killed when the test ends.
type Redis struct {
	Addr string

	t       testing.TB
	dir     string
	args    []string
	command *exec.Cmd
}

// StartRedis starts a server that keeps nothing on disk, and returns its URL.
func StartRedis(t testing.TB) string { return NewRedis(t).URL() }

// NewRedis starts a server with any more lines of configuration.
func NewRedis(t testing.TB, config ...string) *Redis {
	t.Helper()
	return newRedis(t, config)
}

func newRedis(t testing.TB, config []string, args ...string) *Redis {
	t.Helper()
	port := FreePort(t)
	r := &Redis{Addr: fmt.Sprint("127.0.0.1:", port), t: t, dir: t.TempDir()}
	file := filepath.Join(r.dir, "redis.conf")
	lines := append([]string{"bind 127.0.0.1", "port " + strconv.Itoa(port), `save ""`}, config...)
	if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	r.args = append([]string{file}, args...)
	r.Restart()
	t.Cleanup(r.Kill)
	return r
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// URL is the server's redis_url.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// Restart starts the server again after Kill, on the same port and folder.
func (r *Redis) Restart() {
	r.t.Helper()
	r.command = exec.Command("redis-server", r.args...)
	r.command.Dir = r.dir
	if err := r.command.Start(); err != nil {
		r.t.Fatalf("%v (scripts/test installs Redis)", err)
	}
	Eventually(r.t, "Redis to listen", func() bool {
		connection, err := net.Dial("tcp", r.Addr)
		return err == nil && connection.Close() == nil
	})
}

// Kill ends the server with SIGKILL.
func (r *Redis) Kill() {
	_ = r.command.Process.Kill()
	_ = r.command.Wait()
}

// Do sends one command.
func (r *Redis) Do(args ...any) (any, error) {
	client := redis.NewClient(&redis.Options{Addr: r.Addr, Protocol: 2})
	defer client.Close()
	return client.Do(context.Background(), args...).Result()
}

func (r *Redis) must(args ...any) string {
	r.t.Helper()
	reply, err := r.Do(args...)
	if err != nil {
		r.t.Fatalf("%v: %v", args, err)
	}
	return fmt.Sprint(reply)
}

// StartCluster starts a Cluster of three masters.
func StartCluster(t testing.TB) []*Redis {
	t.Helper()
	const slots = 16384
	var masters []*Redis
	firstBus := FreePort(t)
	for i := range 3 {
		bus := firstBus
		if i > 0 {
			bus = FreePort(t)
		}
		master := NewRedis(t, "cluster-enabled yes", "cluster-port "+strconv.Itoa(bus))
		master.must("cluster", "addslotsrange", i*slots/3, (i+1)*slots/3-1)
		master.must("cluster", "set-config-epoch", i+1)
		if masters = append(masters, master); i > 0 {
			host, port, _ := net.SplitHostPort(masters[0].Addr)
			master.must("cluster", "meet", host, port, firstBus)
		}
	}
	for _, master := range masters {
		Eventually(t, "the cluster to form", func() bool { return strings.Contains(master.must("cluster", "info"), "cluster_state:ok") })
	}
	return masters
}

// StartSentinel starts a master, a replica and a Sentinel, and returns the
// master and the Sentinel's redis_url.
func StartSentinel(t testing.TB) (master *Redis, url string) {
	t.Helper()
	master = NewRedis(t, "repl-diskless-sync-delay 0")
	address := strings.Replace(master.Addr, ":", " ", 1)
	replica := NewRedis(t, "replicaof "+address)
	Eventually(t, "the replica to sync", func() bool { return strings.Contains(replica.must("info", "replication"), "master_link_status:up") })
	sentinel := newRedis(t, []string{
		"sentinel monitor cupo " + address + " 1",
		"sentinel down-after-milliseconds cupo 1000",
		"sentinel failover-timeout cupo 2000",
	}, "--sentinel")
	Eventually(t, "Sentinel to see the replica", func() bool {
		return strings.Contains(sentinel.must("sentinel", "replicas", "cupo"), "master-link-status ok")
	})
	return master, sentinel.URL() + "?master_name=cupo"
}
