//go:build unix

package fleet_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/host/event"
)

// load is many sessions that each run one turn, against a scripted model that
// takes a second over each reply. Every reply but a turn's last reads a file.
type load struct {
	sessions, steps int
	// recipe names the model and two Wasm hooks. files are for the workspace.
	recipe string
	files  map[string]string

	// allRunning is closed when every session has sent its first request.
	allRunning chan struct{}
}

const replyTime = time.Second

// newLoad starts the model, which runs until the benchmark ends.
func newLoad(b testing.TB, sessions, steps int) *load {
	l := &load{sessions: sessions, steps: steps, files: map[string]string{}, allRunning: make(chan struct{})}
	for step := range steps {
		l.files[fmt.Sprint(step, ".txt")] = strings.Repeat(fmt.Sprintf("This is one line of the file for step %d.\n", step), 25)
	}
	var started atomic.Int64
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		due := time.After(replyTime)
		var body bytes.Buffer
		body.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
		_, _ = body.ReadFrom(r.Body) // a client that has left gets a reply that it ignores
		step := bytes.Count(body.Bytes(), []byte(`"tool_call_id"`))
		if step == 0 && started.Add(1) == int64(sessions) {
			close(l.allRunning)
		}
		delta, finish := `{"content":"Done."}`, "stop"
		if step < steps-1 {
			delta, finish = fmt.Sprintf(`{"tool_calls":[{"index":0,"id":"c%d","type":"function","function":{"name":"read","arguments":"{\"path\":\"%[1]d.txt\"}"}}]}`, step), "tool_calls"
		}
		<-due
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, fmt.Sprintf(`data: {"choices":[{"delta":%s,"finish_reason":%q}],"usage":{"prompt_tokens":%d,"completion_tokens":20}}`+"\n\ndata: [DONE]\n\n",
			delta, finish, body.Len()/4))
	}))
	b.Cleanup(model.Close)
	l.recipe = fmt.Sprintf(`[model]
name = "scripted"
base_url = %q
[[guest]]
source = "builtin:secrets"
grants = { rewrite = true }
[[guest]]
source = "builtin:loop-guard"
grants = { state = true }
`, model.URL)
	return l
}

// measure runs the load over some servers, in turn, and reports on it. The
// processes are all that serve it or run its turns. It needs Linux.
func (l *load) measure(b *testing.B, processes []int, servers ...servertest.Client) {
	sessions, turns := make([]servertest.Session, l.sessions), make([]string, l.sessions)
	// The memory at rest is from before any session.
	rest, _ := usage(b, processes, "VmRSS")
	l.each(func(i int) { sessions[i] = servers[i%len(servers)].NewSession("{}") })

	_, cpuBefore := usage(b, processes, "VmRSS")
	began := time.Now()
	l.each(func(i int) { turns[i] = sessions[i].Start("Read the files.") })
	select {
	case <-l.allRunning:
	case <-time.After(2 * time.Minute):
		b.Fatal("not every session has reached the model")
	}
	if early := sessions[0].Must(http.StatusOK, sessions[0].At("GET /turns/"+turns[0]), ""); !strings.Contains(early, `"running"`) {
		b.Errorf("the sessions did not all run at once: %s", early)
	}
	for i, s := range sessions {
		if i == 0 { // on a slow machine, this one takes longer than Wait allows
			s.Must(http.StatusOK, s.At("GET /turns/"+turns[i]+"?wait=300"), "")
		}
		if ended := s.Wait(turns[i], event.Completed); ended.Steps != l.steps {
			b.Fatalf("a turn took %d steps, want %d", ended.Steps, l.steps)
		}
	}
	took := time.Since(began)
	peak, cpu := usage(b, processes, "VmHWM")
	if read := strings.Count(sessions[0].Journal(), `"status":"ran"`); read != l.steps-1 {
		b.Errorf("%d calls ran, want %d", read, l.steps-1)
	}

	steps := float64(l.sessions * l.steps)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(steps/took.Seconds(), "steps/s")
	b.ReportMetric(100*float64(l.steps)*replyTime.Seconds()/took.Seconds(), "%-of-ideal")
	b.ReportMetric((cpu-cpuBefore).Seconds()*1000/steps, "cpu-ms/step")
	b.ReportMetric((peak-rest)/float64(l.sessions), "MiB/session")
	b.ReportMetric(peak, "MiB-peak")
}

// each calls do for every session, from a few clients at once.
func (l *load) each(do func(session int)) {
	const clients = 16
	var running sync.WaitGroup
	for first := range clients {
		running.Go(func() {
			for i := first; i < l.sessions; i += clients {
				do(i)
			}
		})
	}
	running.Wait()
}

// usage sums one of the processes' figures for memory, and their processor time.
func usage(b testing.TB, processes []int, figure string) (mib float64, cpu time.Duration) {
	const tick, userTime = 10 * time.Millisecond, 11
	after := func(pid int, file, mark string) []string {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
		if err != nil {
			b.Skip("the figures come from /proc:", err)
		}
		_, rest, _ := strings.Cut(string(text), mark)
		return strings.Fields(rest)
	}
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		if err != nil {
			b.Fatal(err)
		}
		return n
	}
	for _, pid := range processes {
		mib += float64(number(after(pid, "status", figure+":")[0])) / 1024
		stat := after(pid, "stat", ") ")
		cpu += time.Duration(number(stat[userTime])+number(stat[userTime+1])) * tick
	}
	return mib, cpu
}
