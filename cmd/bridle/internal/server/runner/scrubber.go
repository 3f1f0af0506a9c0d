package runner

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/agent/erase"
)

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
