package mcp

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// maxTraffic is what a server may send after a request, or else in a minute.
	maxTraffic = 32 << 20
	// A line may be a message that waits in a queue, and a request holds a
	// goroutine until it is answered. So each costs more than its bytes.
	lineCost, requestCost = 256, 64 << 10
)

var errFlood = fmt.Errorf("it sent over %d MiB, or too many messages, and was stopped", maxTraffic>>20)

// meter bounds the memory and the work that a server can cause, whether with
// one endless message or with endless small ones.
type meter struct {
	overrun func(error)

	mu    sync.Mutex
	spent int
	since time.Time
}

func (m *meter) renew() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spent, m.since = 0, time.Now()
}

// charge reports whether the server is still within maxTraffic after a cost.
func (m *meter) charge(cost int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.since) > time.Minute {
		m.spent, m.since = 0, time.Now()
	}
	m.spent += cost
	if m.spent > maxTraffic {
		m.overrun(errFlood)
	}
	return m.spent <= maxTraffic
}

// metered charges for what is read.
type metered struct {
	io.ReadCloser
	meter *meter
}

func (r metered) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if !r.meter.charge(n + lineCost*bytes.Count(p[:n], []byte("\n"))) {
		return 0, errFlood
	}
	return n, err
}
