package store

import (
	"slices"
	"sync"
)

// Topic is something to be woken for.
type Topic struct {
	Kind    Kind
	Session string
}

// Kind says what about a session may have changed.
type Kind string

// The kinds.
const (
	// Work is for the holder: a turn, a cancellation, an answer or a message.
	Work Kind = "work"
	// Events says that the journal has grown.
	Events Kind = "events"
	// Waits says that an approval or a question is waiting.
	Waits Kind = "waits"
	// Results says that a turn has ended, or a message has its reply.
	Results Kind = "results"
)

// Hub carries wake-ups. One holds no data: whoever is woken reads the database,
// so one too many does no harm. The zero value serves one process.
type Hub struct {
	// Relay, if set, tells other processes, which then call Deliver. It must not
	// wait, since a turn calls it for every event.
	Relay func(Topic)

	mu       sync.Mutex
	watchers map[Topic][]chan struct{}
}

// Watch returns a channel that is ready whenever there has been a wake-up since
// it was last read. Watch first, and then read the database.
func (h *Hub) Watch(topic Topic) (_ <-chan struct{}, stop func()) {
	woken := make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[Topic][]chan struct{}{}
	}
	h.watchers[topic] = append(h.watchers[topic], woken)
	return woken, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.watchers[topic] = slices.DeleteFunc(h.watchers[topic], func(other chan struct{}) bool { return other == woken })
		if len(h.watchers[topic]) == 0 {
			delete(h.watchers, topic)
		}
	}
}

// Wake wakes a topic's watchers in every process. It never waits for them.
func (h *Hub) Wake(topic Topic) {
	h.Deliver(topic)
	if h.Relay != nil {
		h.Relay(topic)
	}
}

// Deliver wakes a topic's watchers in this process.
func (h *Hub) Deliver(topic Topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	notify(h.watchers[topic])
}

// DeliverAll wakes every watcher in this process, for when wake-ups may have been lost.
func (h *Hub) DeliverAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, watchers := range h.watchers {
		notify(watchers)
	}
}

func notify(watchers []chan struct{}) {
	for _, woken := range watchers {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
}
