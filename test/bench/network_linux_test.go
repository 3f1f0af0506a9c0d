package bench

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/testkit/wiretest"
)

// proxiedSession may reach a server through the proxy, and holds the file notes.
func proxiedSession(b *testing.B, server *httptest.Server, moreRecipe string, setup ht.Setup) *host.Session {
	testenv.Need(b, "bwrap")
	testenv.Need(b, "curl")
	setup.Recipe, setup.Files = fmt.Sprintf("[permissions]\nallow = ['http(%s)']\n%s", server.Listener.Addr(), moreRecipe), map[string]string{"notes": "a line\n"}
	return ht.New(b, setup).Session(host.SessionOptions{})
}

// Both downloads are curl's, and each is timed from the start of its command, which only the proxied one has in the sandbox.
func BenchmarkTargetProxyDownload(b *testing.B) {
	const size, piece, bytesPerSecond, rounds = 16 << 20, 64 << 10, 100e6 / 8, 3
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		began, data := time.Now(), make([]byte, piece)
		for sent := piece; sent <= size; sent += piece {
			time.Sleep(time.Until(began.Add(time.Duration(float64(sent) / bytesPerSecond * float64(time.Second)))))
			_, _ = w.Write(data)
		}
	}))
	defer server.Close()
	authority := filepath.Join(b.TempDir(), "authority.pem")
	check(b, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
	b.Setenv("NODE_EXTRA_CA_CERTS", authority)
	b.Setenv("BENCH_TOKEN", "a-token-of-the-usual-length-0123456789ab")
	tunnel := proxiedSession(b, server, "", ht.Setup{})
	concealing := proxiedSession(b, server, "[[shell.credential]]\nhost = '127.0.0.1'\nenv = 'BENCH_TOKEN'", ht.Setup{})
	download := fmt.Sprintf("test $(curl -fsSk --noproxy '' -o /dev/null -w '%%{size_download}' %s) = %d", server.URL, size)
	var direct, tunnelled, concealed []time.Duration
	for range rounds {
		direct = append(direct, timed(func() { check(b, exec.Command("env", "-i", "PATH="+os.Getenv("PATH"), "sh", "-c", download).Run()) }))
		tunnelled = append(tunnelled, timed(func() { runCommand(b, tunnel, download) }))
		concealed = append(concealed, timed(func() { runCommand(b, concealing, download) }))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(median(tunnelled))/float64(median(direct)), "x-direct(<1.2)")
	b.ReportMetric(float64(median(concealed))/float64(median(direct)), "x-direct-with-credential(<1.2)")
}

// A connection is timed whole, with its one request and all that curl does for it.
func BenchmarkTargetProxyConnection(b *testing.B) {
	const each, rounds = 40, 7
	var arrivals wiretest.Log[time.Time]
	gaps := func() (between []time.Duration) {
		times := arrivals.Take()
		for i := 1; i < len(times); i++ {
			between = append(between, times[i].Sub(times[i-1]))
		}
		return between
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrivals.Add(time.Now())
		w.Header().Set("Connection", "close")
	}))
	defer server.Close()
	var replies atomic.Int32
	model := modeltest.StartFunc(b, func(int, []byte) modeltest.Reply {
		arrivals.Add(time.Now())
		n := replies.Add(1) % each
		if n == 0 {
			return ht.Say("done")
		}
		return ht.Use("read", fmt.Sprintf(`{"path":"notes","limit":%d}`, n))
	})
	var connections, steps []time.Duration
	for range rounds {
		s := proxiedSession(b, server, "", ht.Setup{Model: model, Instructions: true})
		_, err := s.Run(b.Context(), "read")
		check(b, err)
		steps = append(steps, gaps()...)
		runCommand(b, s, fmt.Sprintf("curl -fsS --noproxy '' --proxytunnel '%s/[1-%d]'", server.URL, each))
		connections = append(connections, gaps()...)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(connections).Seconds()*1000, "ms-connection")
	b.ReportMetric(float64(median(connections))/float64(median(steps)), "x-read-step(<2)")
}

// BenchmarkProxyIdle measures what the proxy costs commands that never use it, beside network = false.
func BenchmarkProxyIdle(b *testing.B) {
	const rounds, commands = 25, 6
	testenv.Need(b, "bwrap")
	names := []string{"false", `"rules"`}
	var worlds []*ht.World
	for _, name := range names {
		worlds = append(worlds, ht.New(b, ht.Setup{Recipe: "[shell]\nnetwork = " + name}))
	}
	var first, later [2][]time.Duration
	for range rounds {
		for i, w := range worlds {
			s := w.Session(host.SessionOptions{})
			first[i] = append(first[i], timed(func() { runCommand(b, s, "true") }))
			for range commands {
				later[i] = append(later[i], timed(func() { runCommand(b, s, "true") }))
			}
			check(b, s.Close())
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, name := range names {
		b.ReportMetric(median(first[i]).Seconds()*1000, "ms-first-"+strings.Trim(name, `"`))
		b.ReportMetric(median(later[i]).Seconds()*1000, "ms-later-"+strings.Trim(name, `"`))
	}
}
