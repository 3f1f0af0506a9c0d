package runner

import (
	"context"
	"database/sql"
	"sync"
	"time"
)

// Local is the [store.Dispatcher] of one process: each session that has work
// gets a goroutine.
type Local struct {
	runner *Runner
	life   context.Context
	drain  context.CancelFunc

	mu sync.Mutex
	// again has the sessions that have a goroutine, and says whether work has
	// come since it last looked.
	again   map[string]bool
	running sync.WaitGroup
}

// NewLocal returns a dispatcher that runs sessions until it is drained.
func NewLocal(r *Runner) *Local {
	l := &Local{runner: r, again: map[string]bool{}}
	l.life, l.drain = context.WithCancel(context.Background())
	return l
}

// Recover carries on with the turns that an earlier process left pending.
func (l *Local) Recover(ctx context.Context) error {
	busy, err := l.runner.Store.Busy(ctx)
	for _, session := range busy {
		l.Start(session)
	}
	return err
}

// Enqueue does nothing, since Recover finds the work in the tables.
func (*Local) Enqueue(context.Context, *sql.Tx, string) error { return nil }

// Start has a goroutine run the session.
func (l *Local) Start(session string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return
	}
	if _, running := l.again[session]; !running {
		l.running.Go(func() { l.run(session) })
	}
	l.again[session] = true
}

func (l *Local) run(session string) {
	const longestPause = 30 * time.Second
	for wait, failed := pause, false; l.goOn(session, failed); {
		err := l.runner.Run(l.life, session)
		failed = err != nil && l.life.Err() == nil
		if failed {
			l.runner.Log.Warn("a session will be tried again", "session", session, "in", wait, "error", err)
			select {
			case <-time.After(wait):
			case <-l.life.Done():
			}
			wait = min(2*wait, longestPause)
		}
	}
}

func (l *Local) goOn(session string, failed bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil || !failed && !l.again[session] {
		delete(l.again, session)
		return false
	}
	l.again[session] = false
	return true
}

// Drain hands every running turn over to the next process, and waits for that.
func (l *Local) Drain() {
	l.mu.Lock()
	l.drain()
	l.mu.Unlock()
	l.running.Wait()
}
