package memory

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	driver "modernc.org/sqlite"

	"github.com/bridle/bridle/internal/journal/db/sqlite"
)

// SQLite is a [Database] in one file, which any number of processes may share.
// It has no write-ahead log, where a forgotten text would linger.
type SQLite struct {
	path string

	mu     sync.Mutex
	db     *sql.DB
	closed bool
}

// In returns the database in a folder, and touches nothing yet. Give it the
// journal's, which the built-in rules keep from every tool.
func In(dir string) *SQLite { return &SQLite{path: filepath.Join(dir, "memory.db")} }

// Begin implements [Database].
func (s *SQLite) Begin(ctx context.Context, write bool) (*sql.Tx, error) {
	db, err := s.connect(ctx, write)
	if db == nil {
		return nil, err
	}
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: !write})
	return tx, s.explain(err)
}

// explain names the file in an error that is SQLite's own.
func (s *SQLite) explain(err error) error {
	if _, ok := errors.AsType[*driver.Error](err); !ok {
		return err
	}
	return fmt.Errorf("the memory %s: %w", s.path, sqlite.Advise(err))
}

// connect returns the database. Unless create is set, that is nil if there is no file yet.
func (s *SQLite) connect(ctx context.Context, create bool) (*sql.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, errors.New("the memory has been closed")
	case s.db != nil:
		return s.db, nil
	}
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) && !create {
		return nil, nil
	}
	// Every table is looked up by its primary key, so it needs no row IDs.
	file := sqlite.File{Path: s.path, Migrations: migrations(" WITHOUT ROWID"), Pragmas: []string{"secure_delete(ON)"}}
	db, err := file.Open(ctx)
	if err != nil {
		return nil, fmt.Errorf("open the memory %s: %w", s.path, sqlite.Advise(err))
	}
	db.SetMaxOpenConns(1) // sessions then wait in a queue, and not by polling the file's lock
	s.db = db
	return db, nil
}

// Scrub rewrites the file. SQLite zeroes a deleted row, but not the copies that
// it left behind when it moved that row between pages.
func (s *SQLite) Scrub(ctx context.Context) error {
	db, err := s.connect(ctx, true)
	if err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, "VACUUM"); err != nil {
		return fmt.Errorf("the memory is forgotten, but %s may hold traces of it (%w); forget it again", s.path, err)
	}
	return nil
}

// Close closes the database for good.
func (s *SQLite) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}
