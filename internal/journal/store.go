// Package journal stores each session's events, and the blobs that they name. Events
// are append-only, densely numbered and chained by hashes. A session is held by one
// process at a time, and erased whole or not at all. The store is SQLite or Postgres.
//
// Start at [Store], which [Open] or [OpenPostgres] returns, and which reads any
// session. [Store.Create] and [Store.Resume] return a [Log], the right to append
// to one. What differs between the two databases lies behind the interface engine.
package journal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/journal/db/sqlite"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// Errors that callers tell apart.
var (
	ErrNotFound = errors.New("no such session")
	ErrHeld     = errors.New("the session is in use")
	ErrDamaged  = errors.New("the journal is damaged")
	// ErrLost is the error of a [Log] whose session another process may now hold.
	ErrLost = errors.New("this process no longer holds the session")
)

// Store is a database of sessions. Any number of processes may have it open.
type Store struct {
	// name follows "the journal" in messages.
	name   string
	db     *sql.DB
	engine engine
	writer writer
	// predatesBlobs says that the tables have format 1, and could not be upgraded.
	predatesBlobs bool
}

// engine is what differs between SQLite and Postgres. All other statements keep
// to the SQL that the two share, and name the tables as Postgres does.
type engine interface {
	// hold fails with [ErrHeld] if somebody else holds the session.
	hold(id string) (hold, error)
	// commit stores batches, and sets the error of each that is refused.
	commit(group []*batch) error
	// begin and append store batches in a transaction of the caller's.
	begin(ctx context.Context) (*sql.Tx, error)
	append(tx *sql.Tx, b *batch) error
	// markErased, in a transaction that erases, makes a scrub due.
	markErased() error
	scrub(ctx context.Context) error
	// retry runs a statement, and again if the connection was lost or a scrub held it up.
	retry(ctx context.Context, try func() error) error
	// dialect translates a statement.
	dialect(statement string) string
	// exact returns the argument that stores a text byte for byte.
	exact(text string) any
	close() error
}

// hold is the sole right to append to a session.
type hold interface {
	// life ends when the hold does, with the cause [ErrLost] if it was not released.
	life() context.Context
	// check fails unless the hold can be relied on at this moment.
	check() error
	// release may be called again.
	release() error
}

func newStore(name string, db *sql.DB, e engine) *Store {
	return &Store{name: name, db: db, engine: e, writer: writer{engine: e}}
}

// Close closes the store. Close its logs first.
func (s *Store) Close() error { return s.engine.close() }

// Leave is [Store.Close] for a process that wrote little and is about to exit.
// Closing folds the write-ahead log into the database, and the next process
// makes a new one, which takes four syncs in all. So a short log is left as it
// is: what it holds is on the disk already.
func (s *Store) Leave() error {
	const short = 256 << 10
	if info, err := os.Stat(s.name + "-wal"); err == nil && info.Size() < short {
		return nil
	}
	return s.Close()
}

// advise adds what to do to the errors that people meet.
func advise(err error) error {
	switch text := err.Error(); {
	case strings.Contains(text, "open the journal"): // it has its advice
		return err
	case sqlite.Full(err):
		return fmt.Errorf("%w; free some disk space, then resume the session", err)
	case strings.Contains(text, "SQLSTATE"): // Postgres's; the rest is about files
		return err
	case sqlite.Damaged(err):
		return fmt.Errorf("%w (%w); restore it from a backup, or move its folder away to start a new one", ErrDamaged, err)
	}
	return sqlite.Advise(err)
}

// query is [sqlrow.All] in the engine's dialect, with its retries.
func query[T any](ctx context.Context, s *Store, fields func(*T) []any, statement string, args ...any) (found []T, err error) {
	err = s.reading(ctx, func() (err error) {
		found, err = sqlrow.All(ctx, s.db, fields, s.engine.dialect(statement), args...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// reading runs a query with the engine's retries, and explains its failure.
func (s *Store) reading(ctx context.Context, try func() error) error {
	if err := s.engine.retry(ctx, try); err != nil {
		return fmt.Errorf("read the journal %s: %w", s.name, advise(err))
	}
	return nil
}

// storable reports whether both stores can keep some names as text.
func storable(names ...string) bool {
	all := strings.Join(names, " ")
	return utf8.ValidString(all) && !strings.Contains(all, "\x00")
}
