package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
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
