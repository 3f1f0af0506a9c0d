package runner

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/agent/erase"
)

// Delete erases a session. One that is open but idle is closed first. It fails
// with [store.ErrPending] if the session has turns to run, and with [host.ErrHeld]
// if its holder does not let go in time.
func (r *Runner) Delete(ctx context.Context, s store.Session) error {
	const timeout, poll = 10 * time.Second, 25 * time.Millisecond
	if s.Pending > 0 {
		return store.ErrPending
	}
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// A client that leaves must not stop the work halfway.
	detached := context.WithoutCancel(ctx)
	for asked := false; ; asked = true {
		_, err := r.Scrubber.Eraser.Session(detached, s.ID, time.Time{})
		if errors.Is(err, host.ErrNotFound) { // an earlier try got no further, or an application erased it
			err = r.Store.DeleteSession(detached, s.ID)
		}
		switch {
		case err == nil:
			r.Scrubber.request(ctx)
			return nil
		case !errors.Is(err, host.ErrHeld), errors.Is(err, store.ErrPending), waiting.Err() != nil:
			return err
		case asked:
			time.Sleep(poll)
		default:
			_, _ = r.Store.Send(waiting, s.ID, store.Message{Close: true}, timeout) // the next try shows what came of it
		}
	}
}

// Scrubber clears the databases' files after sessions have been deleted. A scrub
// of SQLite blocks every session. So deletions share one scrub, and a pause follows
// each, which keeps one client from starving the others.
type Scrubber struct {
	Eraser erase.Eraser
	log    *slog.Logger
	// due has a value if a scrub has been requested since the last one began.
	due chan struct{}

	mu sync.Mutex
	// next is closed when a scrub that has yet to begin has ended.
	next chan struct{}
	// slow says that the last scrub took too long to wait for another, or failed.
	slow bool
}

// StartScrubber first does what an earlier process left undone. Stopping it
// finishes what is due, within the given time.
func StartScrubber(eraser erase.Eraser, log *slog.Logger, within time.Duration) (_ *Scrubber, stop func()) {
	s := &Scrubber{Eraser: eraser, log: log, due: make(chan struct{}, 1), next: make(chan struct{})}
	s.markDue()
	ctx, abandon := context.WithCancel(context.Background())
	stopping := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { s.run(ctx, stopping) })
	return s, func() {
		defer abandon()
		defer time.AfterFunc(within, abandon).Stop()
		close(stopping)
		running.Wait()
	}
}

func (s *Scrubber) markDue() {
	select {
	case s.due <- struct{}{}:
	default:
	}
}

// request has a scrub done, and waits for it where scrubs are quick.
func (s *Scrubber) request(ctx context.Context) {
	const timeout = 10 * time.Second
	s.mu.Lock()
	done, slow := s.next, s.slow
	s.mu.Unlock()
	s.markDue()
	if slow {
		return
	}
	select {
	case <-done:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
}

func (s *Scrubber) run(ctx context.Context, stopping <-chan struct{}) {
	var rest time.Duration
	for {
		select {
		case <-time.After(rest):
		case <-stopping:
		}
		select {
		case <-s.due:
			rest = s.scrub(ctx)
		case <-stopping:
		}
		select {
		case <-stopping:
			if len(s.due) > 0 {
				s.scrub(ctx)
			}
			return
		default:
		}
	}
}

// scrub returns how long to rest afterwards.
func (s *Scrubber) scrub(ctx context.Context) time.Duration {
	const quick, restFactor, afterFailure = 500 * time.Millisecond, 9, time.Minute
	s.mu.Lock()
	done := s.next
	s.next = make(chan struct{})
	s.mu.Unlock()
	defer close(done)

	began := time.Now()
	err := s.Eraser.Scrub(ctx)
	took := time.Since(began)
	s.mu.Lock()
	s.slow = err != nil || took > quick
	s.mu.Unlock()
	if err == nil {
		return restFactor * took
	}
	s.log.Error("deleted sessions have left traces; their removal will be tried again", "error", err)
	s.markDue()
	return max(restFactor*took, afterFailure)
}
