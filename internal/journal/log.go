package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/host/event"
)

// syncDelay is how long an event waits for a sync before the log starts one itself.
const syncDelay = 50 * time.Millisecond

// ErrClosed is the error of a closed [Log].
var ErrClosed = errors.New("the session is closed")

// Readers are told of a session's events, in order.
type Readers struct {
	// Fold gets every event, also the stored ones, as soon as it is appended.
	// It must not use the log.
	Fold func(event.Event)
	// Publish, which may be nil, gets each new event once it is on the disk.
	// It may append and sync.
	Publish func(event.Event)
}

// Log is a session that this process holds. It is safe for concurrent use.
// After a failed write every call fails, since the folds are ahead of the disk.
type Log struct {
	id    string
	store *Store
	hold  hold
	fold  func(event.Event)
	out   *outbox

	syncing sync.Mutex
	mu      sync.Mutex
	last    record
	pending *batch
	timer   *time.Timer
	err     error
}

// Create holds a new session, whose first event must be a session/start.
func (s *Store) Create(readers Readers) (*Log, error) {
	return s.hold(newID(), readers)
}

// Scratch returns a log that only folds, for a session that is not to be stored.
// It needs no closing, and no event can be read back from it.
func Scratch(fold func(event.Event)) *Log {
	return &Log{fold: fold, out: newOutbox(nil)}
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// Resume holds a stored session, and folds its events.
func (s *Store) Resume(ctx context.Context, id string, readers Readers) (*Log, error) {
	// Only a stored session's ID may become the name of a lock file.
	if _, err := s.Start(ctx, id); err != nil {
		return nil, err
	}
	l, err := s.hold(id, readers)
	if err != nil {
		return nil, err
	}
	l.last, err = s.span(ctx, id, 0, math.MaxInt64, func(_ record, e event.Event) error {
		if _, unknown := e.Data.(event.Unknown); unknown {
			return fmt.Errorf("session %s has a %q event, which this version of Bridle does not know: upgrade Bridle", id, e.Data.Type())
		}
		readers.Fold(e)
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, l.hold.release())
	}
	return l, nil
}

func (s *Store) hold(id string, readers Readers) (*Log, error) {
	held, err := s.engine.hold(id)
	if errors.Is(err, ErrHeld) {
		return nil, fmt.Errorf("%w: %s is open elsewhere; wait for that to end, or start a new session", err, id)
	} else if err != nil {
		return nil, fmt.Errorf("hold session %s: %w", id, advise(err))
	}
	return &Log{id: id, store: s, hold: held, fold: readers.Fold, out: newOutbox(readers.Publish)}, nil
}

// ID returns the session's ID.
func (l *Log) ID() string { return l.id }

// Life returns a context that ends, with the cause [ErrLost], if the session is
// taken from this process or may have been.
func (l *Log) Life() context.Context { return l.hold.life() }

// Append adds events and folds them. They reach the disk together, at the next
// sync, which follows shortly even if nobody asks for it. The blobs that an event
// names must hold their bytes, which are stored in the same transaction.
func (l *Log) Append(data ...event.Data) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil && l.store != nil {
		l.err = l.hold.check()
	}
	for _, d := range data {
		if l.err == nil {
			l.err = l.append(d)
		}
	}
	return l.err
}

func (l *Log) append(data event.Data) error {
	if l.store == nil {
		l.fold(event.Event{Data: data})
		return nil
	}
	r, err := newRecord(l.id, l.last, time.Now(), data)
	if err != nil {
		return err
	}
	e, err := r.event(l.id)
	if err != nil {
		return err
	}
	if l.pending == nil {
		l.pending = &batch{session: l.id, hold: l.hold}
		l.timer = time.AfterFunc(syncDelay, func() { _ = l.Sync() }) // the next call reports a failure
	}
	l.pending.add(r, e)
	l.last = record{seq: r.seq, hash: r.hash}
	l.fold(e)
	return nil
}

// Sync appends events, if any, and returns once all that was appended is on the disk.
func (l *Log) Sync(data ...event.Data) error {
	if err := l.Append(data...); err != nil {
		return err
	}
	err := l.write(nil)
	l.out.deliver()
	if err == nil && l.store != nil {
		err = l.hold.check() // the caller is about to act, and the wait may have been long
	}
	return err
}

// write stores what is pending. If laterErr is not nil, all later calls fail with it.
func (l *Log) write(laterErr error) error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.mu.Lock()
	b, err := l.pending, l.err
	l.pending = nil
	if b != nil {
		l.timer.Stop()
	}
	if l.err == nil {
		l.err = laterErr
	}
	l.mu.Unlock()
	if b == nil || err != nil {
		return err
	}
	if err := l.store.writer.write(b); err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.err = fmt.Errorf("write the journal %s: %w", l.store.name, advise(err))
		return l.err
	}
	l.out.add(b.events)
	return nil
}

// Forward publishes another session's event, in line with the log's own.
func (l *Log) Forward(e event.Event) {
	l.out.add([]event.Event{e})
	l.out.deliver()
}

// Flush is Sync that also waits until the events are published. Publish must
// not call it.
func (l *Log) Flush(data ...event.Data) error {
	err := l.Sync(data...)
	l.out.wait()
	return err
}

// Close flushes the log and lets go of the session.
func (l *Log) Close() error {
	err := l.write(ErrClosed)
	l.out.deliver()
	l.out.wait()
	if errors.Is(err, ErrClosed) {
		return nil
	}
	return errors.Join(err, l.hold.release())
}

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
