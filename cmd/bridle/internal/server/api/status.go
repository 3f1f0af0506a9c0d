package api

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/time/rate"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
)

func (a *API) statusRoutes() {
	route(a, "GET /health", "get-health", http.StatusOK, "Say whether the server takes work", a.health)
	route(a, "GET /metrics", "get-metrics", http.StatusOK, "Give the operator metrics, in Prometheus's text format", a.metrics, func(op *huma.Operation) {
		op.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{"text/plain": {Schema: &huma.Schema{Type: huma.TypeString}}}}}
	})
}

type exposition struct {
	Type string `header:"Content-Type"`
	Body []byte
}

func (a *API) metrics(ctx context.Context, _ *struct{}) (*exposition, error) {
	if callerOf(ctx).Tenant != "" {
		return nil, huma.Error403Forbidden("the metrics cover all tenants, so they need the operator's BRIDLE_TOKEN")
	}
	pending, err := a.store.Pending(ctx)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	var name string
	family := func(called, kind, help string) {
		name = "bridle_" + called
		fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	sample := func(labels string, value int64) { fmt.Fprintf(&text, "%s%s %d\n", name, labels, value) }
	gauge := func(called, help string, value int64) {
		family(called, "gauge", help)
		sample("", value)
	}

	c := &a.runner.Counts
	gauge("turns_pending", "Turns in the database that are running or queued.", pending)
	gauge("turns_running", "Turns that this process is running.", c.Running.Load())
	gauge("sessions_held", "Sessions that this process has open.", c.Held.Load())
	gauge("answers_pending", "Approvals and questions that this process waits for.", c.Waiting.Load())
	gauge("streams_open", "Event streams, and requests that wait.", a.meter.open.Load())
	family("turns_total", "counter", "Turns that this process has ended, by the reason of their turn/end.")
	ended := c.Ended()
	for _, reason := range slices.Sorted(maps.Keys(ended)) {
		sample(fmt.Sprintf(`{reason="%s"}`, reason), ended[reason])
	}
	family("takeovers_total", "counter", "Turns that this process took from a worker whose lease had run out.")
	sample("", c.Takeovers.Load())
	family("steps_total", "counter", "The model's replies, without those to sub-agents.")
	sample("", c.Steps.Load())
	family("tokens_total", "counter", "The tokens of those steps.")
	sample(`{kind="input"}`, c.InputTokens.Load())
	sample(`{kind="output"}`, c.OutputTokens.Load())
	family("http_responses_total", "counter", "Responses, by status.")
	for status := range a.meter.responses {
		if n := a.meter.responses[status].Load(); n > 0 {
			sample(fmt.Sprintf(`{status="%d"}`, status), n)
		}
	}
	return &exposition{"text/plain; version=0.0.4; charset=utf-8", text.Bytes()}, nil
}

// Health is that of a server which takes work.
type Health struct {
	Status string `json:"status" enum:"ok"`
}

func (a *API) health(ctx context.Context, _ *struct{}) (*response[Health], error) {
	if err := a.store.Ping(ctx); err != nil {
		a.log.Error("the database does not answer", "error", err)
		return nil, retryLater(http.StatusServiceUnavailable, "the database does not answer; the server's log says why")
	}
	return respond(Health{"ok"}, a.checkNotDraining())
}

// meter counts what this process's clients do.
type meter struct {
	// responses are by status.
	responses [600]atomic.Int64
	open      atomic.Int64

	mu      sync.Mutex
	rates   map[store.Owner]*rate.Limiter
	streams map[string]int
}

// allow lets an owner spend a minute's requests at once.
func (m *meter) allow(owner store.Owner, perMinute int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rates[owner] == nil {
		m.rates[owner] = rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
	}
	return m.rates[owner].Allow()
}

// addStream returns how many a tenant then has.
func (m *meter) addStream(tenant string, n int) int {
	m.open.Add(int64(n))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.streams[tenant] += n
	return m.streams[tenant]
}

// writeTimeout is how long a client may take over one write.
const writeTimeout = 30 * time.Second

// responseWriter counts a response by its status. It also gives each write a
// deadline, so that a client who reads nothing does not keep a response in memory.
type responseWriter struct {
	http.ResponseWriter
	meter  *meter
	failed bool
}

func (w *responseWriter) WriteHeader(status int) {
	w.meter.responses[status].Add(1)
	w.ResponseWriter.WriteHeader(status)
}

func (w *responseWriter) Write(data []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)) // the write reports a dead connection
	n, err := w.ResponseWriter.Write(data)
	w.failed = w.failed || err != nil
	return n, err
}

// Unwrap is for [http.ResponseController].
func (w *responseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
