package api

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
)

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
