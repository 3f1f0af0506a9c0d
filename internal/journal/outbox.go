package journal

import (
	"sync"

	"github.com/bridle/bridle/host/event"
)

// outbox publishes stored events one at a time and in order. It holds no lock
// while it does, so that the reader may itself write to the session.
type outbox struct {
	publish func(event.Event)

	mu    sync.Mutex
	idle  sync.Cond
	queue []event.Event
	busy  bool
}

func newOutbox(publish func(event.Event)) *outbox {
	o := &outbox{publish: publish}
	o.idle.L = &o.mu
	return o
}

func (o *outbox) add(events []event.Event) {
	if o.publish != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.queue = append(o.queue, events...)
	}
}

// deliver empties the queue, unless another call is already doing so.
func (o *outbox) deliver() {
	o.mu.Lock()
	if o.busy {
		o.mu.Unlock()
		return
	}
	o.busy = true
	for len(o.queue) > 0 {
		events := o.queue
		o.queue = nil
		o.mu.Unlock()
		for _, e := range events {
			o.publish(e)
		}
		o.mu.Lock()
	}
	o.busy = false
	o.idle.Broadcast()
	o.mu.Unlock()
}

// wait returns once no delivery is under way.
func (o *outbox) wait() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.busy {
		o.idle.Wait()
	}
}
