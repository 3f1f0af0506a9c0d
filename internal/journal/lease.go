package journal

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/internal/journal/db/postgres"
)

// Each holder of a session gets a new epoch. The holder's name lets it take a
// lease again when the answer to its first try was lost.
const takeLease = `
INSERT INTO bridle_leases AS l (session, holder, expires) VALUES ($1, $2, clock_timestamp() + make_interval(secs => $3))
ON CONFLICT (session) DO UPDATE SET epoch = excluded.epoch, holder = $2, expires = excluded.expires
WHERE l.expires < clock_timestamp() OR l.holder = $2 RETURNING epoch`

// renewLeases returns the epochs that no longer stand.
const renewLeases = `
WITH renewed AS (
	UPDATE bridle_leases SET expires = clock_timestamp() + make_interval(secs => $2) WHERE epoch = ANY ($1) RETURNING epoch
)
SELECT unnest($1::bigint[]) EXCEPT SELECT epoch FROM renewed`

// beats is how many heartbeats a lease's term has. Its holder stops relying on
// it one beat before the database lets it go.
const beats = 5

var (
	errTaken  = fmt.Errorf("%w: its lease has been taken away", ErrLost)
	errLapsed = fmt.Errorf("%w: its lease was not renewed in time, because the database was out of reach or the process stood still", ErrLost)
)

// leases keeps all of one store's leases alive.
type leases struct {
	db   *sql.DB
	term time.Duration
	// open ends when the store is closed.
	open    context.Context
	stop    context.CancelCauseFunc
	beating sync.WaitGroup

	mu   sync.Mutex
	held map[int64]*lease
}

func newLeases(db *sql.DB, term time.Duration) *leases {
	ls := &leases{db: db, term: term, held: map[int64]*lease{}}
	ls.open, ls.stop = context.WithCancelCause(context.Background())
	ls.beating.Go(ls.beat)
	return ls
}

// shut ends the heartbeat, and with it every lease.
func (ls *leases) shut() {
	ls.stop(fmt.Errorf("%w: the journal has been closed", ErrLost))
	ls.beating.Wait()
}

func (ls *leases) hold(id string) (hold, error) {
	machine, _ := os.Hostname() // it only helps an operator
	holder := fmt.Sprintf("%s/%d/%s", machine, os.Getpid(), rand.Text())
	ctx, cancel := context.WithTimeout(ls.open, ls.term/2)
	defer cancel()
	var asked time.Time
	var taken []int64
	err := postgres.Retry(ctx, ls.term, func() (err error) {
		asked = time.Now()
		taken, err = epochs(ctx, ls.db, takeLease, id, holder, ls.term.Seconds())
		return err
	})
	if err != nil {
		return nil, err
	} else if len(taken) == 0 {
		return nil, ErrHeld
	}
	l := &lease{leases: ls, epoch: taken[0]}
	l.ctx, l.cancel = context.WithCancelCause(ls.open)
	l.lapse = time.AfterFunc(ls.term, func() { _ = l.check() }) // which ends the lease
	ls.mu.Lock()
	ls.held[l.epoch] = l
	l.extend(asked)
	ls.mu.Unlock()
	return l, nil
}

func (ls *leases) beat() {
	ticker := time.NewTicker(ls.term / beats)
	defer ticker.Stop()
	for {
		select {
		case <-ls.open.Done():
			return
		case <-ticker.C:
			_ = postgres.Retry(ls.open, ls.term, ls.renew) // a lease that is not renewed lapses by itself
		}
	}
}

// renew extends every lease, in one statement.
func (ls *leases) renew() error {
	ls.mu.Lock()
	held := maps.Clone(ls.held)
	ls.mu.Unlock()
	maps.DeleteFunc(held, func(_ int64, l *lease) bool { return l.check() != nil })
	if len(held) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ls.open, 2*ls.term/beats)
	defer cancel()
	asked := time.Now()
	gone, err := epochs(ctx, ls.db, renewLeases, slices.Collect(maps.Keys(held)), ls.term.Seconds())
	if err != nil {
		return err
	}
	for _, epoch := range gone {
		held[epoch].end(errTaken)
	}
	for _, l := range held {
		if l.check() == nil {
			l.extend(asked)
		}
	}
	return nil
}

// lease is a [hold] that ends unless it is renewed. Once ended, it stays so.
type lease struct {
	leases *leases
	epoch  int64
	ctx    context.Context
	cancel context.CancelCauseFunc
	until  atomic.Pointer[time.Time]
	lapse  *time.Timer
}

// extend counts from when the database was asked, which is no later than when it
// read its own clock. So the two clocks need not agree on the time.
func (l *lease) extend(asked time.Time) {
	until := asked.Add(l.leases.term - l.leases.term/beats)
	l.until.Store(&until)
	l.lapse.Reset(time.Until(until))
}

func (l *lease) life() context.Context { return l.ctx }

// check reads the clocks itself, since a process that wakes may get here before
// its timers fire. Only the wall clock runs while a machine sleeps.
func (l *lease) check() error {
	if now, until := time.Now(), l.until.Load(); until != nil && (!now.Before(*until) || now.UnixNano() >= until.UnixNano()) {
		l.end(errLapsed)
	}
	return context.Cause(l.ctx)
}

func (l *lease) end(cause error) {
	l.cancel(cause)
	l.leases.mu.Lock()
	defer l.leases.mu.Unlock()
	delete(l.leases.held, l.epoch)
}

// release cannot fail: a row that stays behind expires.
func (l *lease) release() error {
	held := l.check() == nil
	l.end(ErrClosed)
	l.lapse.Stop()
	if held {
		ctx, cancel := context.WithTimeout(l.leases.open, l.leases.term/beats)
		defer cancel()
		_ = postgres.Retry(ctx, l.leases.term, func() error {
			_, err := l.leases.db.ExecContext(ctx, `DELETE FROM bridle_leases WHERE epoch = $1`, l.epoch)
			return err
		})
	}
	return nil
}
