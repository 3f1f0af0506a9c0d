package journal

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/postgres"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

// shortLease runs out within a test, and outlasts a busy machine's pauses.
const shortLease = 2 * time.Second

func openPostgres(t testing.TB, db *sql.DB, lease time.Duration) *Store {
	t.Helper()
	s, err := OpenPostgres(t.Context(), db, lease)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func execute(t *testing.T, db *pgtest.Database, statement string) {
	t.Helper()
	_, err := db.Exec(statement)
	must(t, err)
}

func wantEvents(t *testing.T, s *Store, id string, want int) {
	t.Helper()
	if n, err := count(t, s, id); n != want || err != nil {
		t.Errorf("got %d events, want %d: %v", n, want, err)
	}
}

// takeOver resumes a session as soon as it is free.
func takeOver(t *testing.T, s *Store, id string) (l *Log) {
	t.Helper()
	must(t, postgres.Retry(t.Context(), time.Minute, func() (err error) {
		l, err = s.Resume(t.Context(), id, deaf)
		return err
	}))
	t.Cleanup(func() { l.Close() })
	return l
}

// line is a way to the database that fails once a marker has been sent on it.
type line struct {
	marker atomic.Pointer[string]
	// onAnswer is called when the server has begun to answer, and its error is the read's.
	onAnswer func() error
}

func (l *line) connect(t *testing.T, db *pgtest.Database) *sql.DB {
	config, err := pgx.ParseConfig(db.URL)
	must(t, err)
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return &tappedConn{Conn: conn, line: l}, err
	}
	pool := stdlib.OpenDB(*config)
	t.Cleanup(func() { pool.Close() })
	return pool
}

type tappedConn struct {
	net.Conn
	line   *line
	marked atomic.Bool
}

func (c *tappedConn) Write(data []byte) (int, error) {
	if m := c.line.marker.Load(); m != nil && bytes.Contains(data, []byte(*m)) && c.line.marker.CompareAndSwap(m, nil) {
		c.marked.Store(true)
	}
	return c.Conn.Write(data)
}

func (c *tappedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if c.marked.Swap(false) {
		if err := c.line.onAnswer(); err != nil {
			return 0, err
		}
	}
	return n, err
}

func TestWhatWasDoneIsNotDoneAgainWhenItsAnswerIsLost(t *testing.T) {
	var lost atomic.Int32
	tap := &line{onAnswer: func() error { lost.Add(1); return io.ErrUnexpectedEOF }}
	s := openPostgres(t, tap.connect(t, pgtest.New(t)), 0)
	l, err := s.Create(deaf)
	must(t, err)
	for _, data := range []event.Data{event.SessionStart{}, event.UserMessage{}} {
		tap.marker.Store(new(data.Type()))
		must(t, l.Sync(data))
	}
	must(t, l.Close())
	wantEvents(t, s, l.ID(), 2)

	tap.marker.Store(new("a-b"))
	l, err = s.Attach(t.Context(), "a-b", deaf)
	must(t, err)
	must(t, errors.Join(l.Append(event.SessionStart{}), l.Close()))
	if lost.Load() != 3 {
		t.Errorf("%d answers were lost, want 3", lost.Load())
	}
}

func TestAppendsOutlastACrashOfTheServer(t *testing.T) {
	db := pgtest.New(t)
	s := openPostgres(t, db.DB, time.Minute)
	var restarted atomic.Bool
	var writers sync.WaitGroup
	for range 8 {
		l := start(t, s)
		writers.Go(func() {
			for last := false; !last; {
				last = restarted.Load()
				if err := l.Sync(event.Notice{}); err != nil {
					t.Error(err)
					return
				}
			}
			wantEvents(t, s, l.ID(), int(l.Len()))
		})
	}
	db.Restart()
	restarted.Store(true)
	writers.Wait()
}

func TestAnOldEpochAppendsNothing(t *testing.T) {
	db := pgtest.New(t)
	s, other := openPostgres(t, db.DB, time.Hour), openPostgres(t, db.Connect(), 0)
	old := start(t, s)
	execute(t, db, `UPDATE bridle_leases SET expires = now()`)
	next, bystander := takeOver(t, other, old.ID()), start(t, s)

	// The new holder has written nothing, so only the epoch tells.
	if err := old.Sync(event.Notice{}); !errors.Is(err, ErrLost) || old.Life().Err() == nil {
		t.Errorf("the old holder got %v", err)
	}
	old.Close()
	must(t, errors.Join(next.Sync(event.Notice{}), bystander.Sync(event.Notice{})))
	wantEvents(t, s, old.ID(), 2)
}

func TestOneBadBatchFailsAlone(t *testing.T) {
	s := openPostgres(t, pgtest.New(t).DB, 0)
	var group []*batch
	for _, kind := range []string{"notice", "no\x00tice"} {
		l := start(t, s)
		r, err := newRecord(l.id, l.last, time.Now(), event.Unknown{Name: kind, JSON: []byte(`{}`)})
		must(t, err)
		group = append(group, &batch{session: l.id, hold: l.hold, records: []record{r}, events: make([]event.Event, 1)})
	}
	if err := s.engine.commit(group); err != nil || group[0].err != nil || group[1].err == nil {
		t.Errorf("got %v, and for the batches %v and %v", err, group[0].err, group[1].err)
	}
	wantEvents(t, s, group[0].session, 2)
}

func TestTheHeartbeatKeepsALeaseAndNoticesItsLoss(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	s := openPostgres(t, db.DB, shortLease)
	kept, taken := start(t, s), start(t, s)
	execute(t, db, `DELETE FROM bridle_leases WHERE session = '`+taken.ID()+`'`)
	if <-taken.Life().Done(); !errors.Is(taken.Append(event.Notice{}), errTaken) {
		t.Errorf("the lease ended with %v", context.Cause(taken.Life()))
	}
	// A holder that dies after this one began shows when a whole term has passed.
	dead := openPostgres(t, db.Connect(), shortLease)
	orphan := start(t, dead)
	dead.Close()
	takeOver(t, s, orphan.ID())
	must(t, kept.Sync(event.Notice{}))
}

func TestAHolderThatFreezesInAnAppendBlocksNobodyAndGoesNoFurther(t *testing.T) {
	t.Parallel()
	db, frozen, thaw := pgtest.New(t), make(chan struct{}), make(chan struct{})
	tap := &line{onAnswer: func() error { close(frozen); <-thaw; return nil }}
	pool := tap.connect(t, db)
	pool.SetMaxOpenConns(1) // so that the heartbeat stands still too
	old := start(t, openPostgres(t, pool, shortLease))
	tap.marker.Store(new("decided"))
	synced := make(chan error, 1)
	go func() { synced <- old.Sync(event.Notice{Text: "decided"}) }()
	<-frozen

	s := openPostgres(t, db.DB, 0)
	next := takeOver(t, s, old.ID())
	if err := old.hold.check(); !errors.Is(err, ErrLost) {
		t.Errorf("when the next holder began, the old one had %v", err)
	}
	must(t, next.Sync(event.Notice{}))
	close(thaw)
	if err := <-synced; !errors.Is(err, ErrLost) {
		t.Errorf("the old holder's sync gave %v", err)
	}
	wantEvents(t, s, old.ID(), 3)
}

func TestAnImportThatFreezesInItsTransactionIsEnded(t *testing.T) {
	t.Parallel()
	db, from := pgtest.New(t), open(t, t.TempDir())
	id := start(t, from, make([]string, page+1)...).ID()
	export := exported(t, from, id)
	frozen, thaw := make(chan struct{}), make(chan struct{})
	tap := &line{onAnswer: func() error { close(frozen); <-thaw; return nil }}
	importer := openPostgres(t, tap.connect(t, db), shortLease)
	tap.marker.Store(new(event.UserMessage{}.Type()))
	ended := make(chan error, 1)
	go func() {
		_, err := imported(t, importer, export)
		ended <- err
	}()
	<-frozen
	importer.Close() // which stops its heartbeat

	next := openPostgres(t, db.DB, 0)
	must(t, postgres.Retry(t.Context(), time.Minute, func() error {
		_, err := imported(t, next, export)
		return err
	}))
	if close(thaw); <-ended == nil {
		t.Error("the frozen import went on")
	}
	wantEvents(t, next, id, page+2)
}

func TestMigrationsRunOnceAndWhole(t *testing.T) {
	db := pgtest.New(t)
	var starts sync.WaitGroup
	for range 6 {
		starts.Go(func() {
			if err := postgres.Migrate(t.Context(), db.DB, "journal", postgresMigrations); err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	const step = `ALTER TABLE bridle_sessions ADD COLUMN later TEXT`
	later := func(steps ...string) error {
		return postgres.Migrate(t.Context(), db.DB, "journal", append(postgresMigrations[:len(postgresMigrations):len(postgresMigrations)], steps...))
	}
	if later(step, "nonsense") == nil {
		t.Error("a bad step passed")
	}
	start(t, openPostgres(t, db.DB, 0))
	must(t, errors.Join(later(step), later(step)))
	if _, err := OpenPostgres(t.Context(), db.DB, 0); err == nil || !strings.Contains(err.Error(), "upgrade Bridle") {
		t.Errorf("newer tables give %v", err)
	}
}

func TestADatabaseThatDoesNotSyncIsRefused(t *testing.T) {
	db := pgtest.New(t)
	db.URL += "&synchronous_commit=off"
	if _, err := OpenPostgres(t.Context(), db.Connect(), 0); err == nil || !strings.Contains(err.Error(), "synchronous_commit") {
		t.Errorf("got %v", err)
	}
}
