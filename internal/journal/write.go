package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/clip"
)

// groupBytes bounds the data of one commit, unless a single batch has more.
const groupBytes = 4 << 20

var errOvertaken = fmt.Errorf("%w: another has written to it", ErrLost)

// batch is a run of one session's records on their way to the disk.
type batch struct {
	session string
	hold    hold
	records []record
	events  []event.Event
	size    int

	done chan struct{}
	err  error
}

func (b *batch) add(r record, e event.Event) {
	b.records = append(b.records, r)
	b.events = append(b.events, e)
	b.size += r.size()
}

func (b *batch) last() record { return b.records[len(b.records)-1] }

// writer commits batches. Those that arrive while one is being synced share
// the next transaction, and so its sync.
type writer struct {
	engine engine

	mu      sync.Mutex
	waiting []*batch
	running bool
}

// write returns once the batch is on the disk, or has failed as a whole. If the
// hold is lost meanwhile, it fails, though the batch may have been stored. It takes
// no context: a cancelled turn must still be written down.
func (w *writer) write(b *batch) error {
	b.done = make(chan struct{})
	w.mu.Lock()
	w.waiting = append(w.waiting, b)
	if !w.running {
		w.running = true
		go w.run()
	}
	w.mu.Unlock()

	select {
	case <-b.done:
		return b.err
	case <-b.hold.life().Done():
		return context.Cause(b.hold.life())
	}
}

func (w *writer) run() {
	for group := w.next(); len(group) > 0; group = w.next() {
		err := w.engine.commit(group)
		for _, b := range group {
			b.err = cmp.Or(b.err, err)
			close(b.done)
		}
	}
}

// next takes a group off the queue. If that is empty, the run is over.
func (w *writer) next() (group []*batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := 0
	for size := 0; n < len(w.waiting) && size < groupBytes; n++ {
		size += w.waiting[n].size
	}
	group = w.waiting[:n]
	w.waiting = slices.Clone(w.waiting[n:])
	w.running = n > 0
	return group
}

// title returns the start of the first user's message among events.
func title(events []event.Event) string {
	const longest = 200
	for _, e := range events {
		if m, ok := e.Data.(event.UserMessage); ok {
			start := clip.Head(m.Text, longest)
			return strings.Join(strings.Fields(strings.ReplaceAll(start, "\x00", " ")), " ")
		}
	}
	return ""
}
