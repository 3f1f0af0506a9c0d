//go:build unix

package compact_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

const stepsPerTurn = 100

// reading is what a session costs after some number of steps. Times are the
// process's own, so that a busy machine does not distort them.
type reading struct {
	step, resumePerEvent time.Duration
	memory               uint64
}

// BenchmarkTargetLongSession compares one session at 10,000 steps with itself
// at 1,000. A step and the memory may grow by less than half, and resuming may
// take up to twice as long for each event.
func BenchmarkTargetLongSession(b *testing.B) {
	for b.Loop() {
		w := ht.New(b, ht.Setup{
			Recipe: "context_window = 32000" + ht.Guest("say"), Model: forgetful(b),
			Components: map[string]host.Component{"say": {Tools: []host.Tool{say}}},
		})
		s := w.Session(host.SessionOptions{})
		run := func(steps int) {
			for range steps / stepsPerTurn {
				_, err := s.Run(b.Context(), "go on")
				must(b, err)
			}
		}
		// read takes the session through 800 more steps, and resumes it.
		read := func() (r reading) {
			const steps, resumes = 800, 3
			r.step = cpuTime(b, func() { run(steps) }) / steps
			r.memory = memory()
			events := 0
			must(b, w.Events(b.Context(), s.ID(), 0, func(event.Event) error { events++; return nil }))
			r.resumePerEvent = cpuTime(b, func() {
				for range resumes {
					must(b, s.Close())
					var err error
					s, err = w.Resume(b.Context(), s.ID(), host.SessionOptions{})
					must(b, err)
				}
			}) / time.Duration(resumes*events)
			return r
		}
		run(200)
		short := read()
		run(8200)
		long := read()

		compactions := len(replaces(&world{World: w}, s, event.Compacted))
		if compactions < 50 {
			b.Fatalf("the session was compacted only %d times", compactions)
		}
		b.Logf("%d compactions; at 1,000 steps %v; at 10,000 %v", compactions, short, long)
		b.ReportMetric(float64(long.step)/float64(short.step), "step-ratio(<1.5)")
		b.ReportMetric(float64(long.memory)/float64(short.memory), "memory-ratio(<1.5)")
		b.ReportMetric(float64(long.resumePerEvent)/float64(short.resumePerEvent), "resume-ratio(<=2)")
	}
}

func (r reading) String() string {
	return fmt.Sprintf("a step takes %v, the process %d MiB, and resuming %v an event", r.step, r.memory>>20, r.resumePerEvent)
}

func cpuTime(b *testing.B, work func()) time.Duration {
	var before, after syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	work()
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
}

// memory returns the resident size, which includes SQLite's memory, or where
// the system does not tell that, what Go holds.
func memory() uint64 {
	debug.FreeOSMemory()
	var size, resident uint64
	statm, _ := os.ReadFile("/proc/self/statm") // Without it, the scan fails.
	if _, err := fmt.Sscan(string(statm), &size, &resident); err == nil {
		return resident * uint64(os.Getpagesize())
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Sys - stats.HeapReleased
}

// forgetful starts a model that keeps no request, and calls "say" until a turn
// has had its steps.
func forgetful(b *testing.B) *modeltest.Server {
	var steps atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // The client reports its own failure.
		delta := `{"content":"GIST"}`
		if !asksForSummary(body) {
			if n := steps.Add(1); n%stepsPerTurn != 0 {
				delta = fmt.Sprintf(`{"tool_calls":[{"index":0,"id":"call_%d","function":{"name":"say","arguments":%q}}]}`, n, sayArgs("r", 1000))
			}
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"choices":[{"delta":%s,"finish_reason":"stop"}],"usage":{"prompt_tokens":%d,"completion_tokens":20}}`+"\n\ndata: [DONE]\n\n",
			delta, len(body)/4)
	}))
	b.Cleanup(server.Close)
	return &modeltest.Server{URL: server.URL + "/v1"}
}
