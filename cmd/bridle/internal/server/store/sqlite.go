package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/bridle/bridle/internal/journal/db/sqlite"
)

// file is what only a store on SQLite has.
type file struct {
	sqlite.File
	serving *flock.Flock
	// emptying says that the log is about to be emptied.
	emptying atomic.Bool
	group    group
}

// FileIn returns the path of the store that [OnSQLite] keeps in a folder.
func FileIn(dir string) string { return filepath.Join(dir, "server.db") }

// OnSQLite opens the store in a folder, which it makes if need be.
func OnSQLite(ctx context.Context, dir string) (*Store, error) {
	path := FileIn(dir)
	db := sqlite.File{Path: path, Migrations: migrations, WAL: true, Pragmas: []string{"secure_delete(ON)"}}
	writes, err := db.Open(ctx)
	if err != nil {
		return nil, fmt.Errorf("open the server's tables in %s: %w", path, sqlite.Advise(err))
	}
	reads, err := db.Connect()
	if err != nil {
		return nil, errors.Join(err, writes.Close())
	}
	const readers = 4
	writes.SetMaxOpenConns(1)
	reads.SetMaxOpenConns(readers)
	reads.SetMaxIdleConns(readers)
	return &Store{reads: reads, writes: writes, file: &file{File: db, serving: flock.New(path + ".serving")}}, nil
}

// Reserve makes this process the one server of a SQLite store, whose wake-ups
// reach no other. It does nothing on Postgres.
func (s *Store) Reserve() error {
	if s.file == nil {
		return nil
	}
	held, err := s.file.serving.TryLock()
	if err == nil && !held {
		return fmt.Errorf("another server is using %s; stop it, or give this one a BRIDLE_HOME of its own", s.file.Path)
	}
	s.emptyLogSoon() // the last one may have died before it could
	return err
}

// emptyLogSoon empties SQLite's log, which still holds text that has been erased.
func (s *Store) emptyLogSoon() {
	if s.file != nil && s.file.emptying.CompareAndSwap(false, true) {
		time.AfterFunc(time.Second, func() {
			s.file.emptying.Store(false)
			_, _ = s.writes.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`) // closing the store does it too
		})
	}
}

// Close closes what the store opened.
func (s *Store) Close() error {
	if s.file == nil {
		return nil
	}
	return errors.Join(s.reads.Close(), s.writes.Close(), s.file.serving.Close())
}

// group is a group commit: the changes that arrive during one of SQLite's syncs
// share the next transaction.
type group struct {
	mu      sync.Mutex
	waiting []*member
	busy    bool
}

type member struct {
	change change
	err    error
	done   chan struct{}
}

func (g *group) join(ctx context.Context, db *sql.DB, c change) error {
	m := &member{change: c, done: make(chan struct{})}
	g.mu.Lock()
	g.waiting = append(g.waiting, m)
	if !g.busy {
		g.busy = true
		go g.run(ctx, db)
	}
	g.mu.Unlock()
	<-m.done
	return m.err
}

func (g *group) run(ctx context.Context, db *sql.DB) {
	for members := g.take(); len(members) > 0; members = g.take() {
		err := commit(ctx, db, func(ctx context.Context, tx *sql.Tx) error {
			for _, m := range members {
				if err := m.apply(ctx, tx); err != nil {
					return err
				}
			}
			return nil
		})
		for _, m := range members {
			if err != nil { // even a refusal may rest on another member's change
				m.err = err
			}
			close(m.done)
		}
	}
}

func (g *group) take() []*member {
	g.mu.Lock()
	defer g.mu.Unlock()
	members := g.waiting
	g.waiting, g.busy = nil, len(members) > 0
	return members
}

// apply undoes a change that fails. It fails itself only if the transaction is lost.
func (m *member) apply(ctx context.Context, tx *sql.Tx) error {
	if _, err := tx.ExecContext(ctx, `SAVEPOINT member`); err != nil {
		return err
	}
	end := `RELEASE member`
	m.err = m.change(ctx, tx)
	if m.err != nil {
		end = `ROLLBACK TO member; RELEASE member`
	}
	_, err := tx.ExecContext(ctx, end)
	if err != nil {
		return errors.Join(m.err, err)
	}
	return nil
}
