// Package store keeps the server's own tables, on SQLite or Postgres: tokens,
// sessions' settings, accepted turns, what waits for a person, and messages to
// the holder of a session. The HTTP layer and the runner meet only here: one
// writes a row, and the store wakes the other.
//
// A fleet differs from one process in three places: the [Dispatcher], the
// [Hub]'s relay, and [Store.OnDelete].
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/bridle/bridle/internal/journal/db/postgres"
)

// ErrNotFound says that there is no such row, for this owner.
var ErrNotFound = errors.New("not found")

// Dispatcher has somebody run a session that has work. To tell it of one session
// twice, or of one that has no work, does no harm.
type Dispatcher interface {
	// Enqueue is called in the transaction that stores the work.
	Enqueue(ctx context.Context, tx *sql.Tx, session string) error
	// Start is called once that is committed.
	Start(session string)
}

// Store is safe for concurrent use. Set its fields before that.
type Store struct {
	Dispatcher Dispatcher
	Hub        Hub
	// OnDelete, if set, is called in the transaction that deletes a session.
	OnDelete func(ctx context.Context, tx *sql.Tx, session string) error

	// SQLite has one connection that writes, and others that read.
	reads, writes *sql.DB
	// file is nil for Postgres.
	file *file
}

// OnPostgres returns the store in a database that the caller closes.
func OnPostgres(ctx context.Context, db *sql.DB) (*Store, error) {
	if err := postgres.Migrate(ctx, db, "server", migrations); err != nil {
		return nil, fmt.Errorf("open the server's tables: %w", err)
	}
	return &Store{reads: db, writes: db}, nil
}

// Ping says whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	return s.reads.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM bridle_server_tokens)`).Scan(new(bool))
}

// migrations make the tables, on SQLite and on Postgres. Times are microseconds
// since 1970. Text from outside is stored as JSON, since Postgres takes no NUL. A
// transaction that changes turns locks the session's row first.
var migrations = []string{
	`
CREATE TABLE bridle_server_tokens (
	hash      TEXT PRIMARY KEY,
	id        TEXT NOT NULL UNIQUE,
	tenant    TEXT NOT NULL,
	principal TEXT NOT NULL,
	created   BIGINT NOT NULL
);
CREATE TABLE bridle_server_sessions (
	id         TEXT PRIMARY KEY,
	tenant     TEXT NOT NULL,
	principal  TEXT NOT NULL,
	recipe     TEXT NOT NULL,
	workspace  TEXT NOT NULL,
	created    BIGINT NOT NULL,
	turns      BIGINT NOT NULL,
	pending    BIGINT NOT NULL
);
CREATE INDEX bridle_server_sessions_owned ON bridle_server_sessions (tenant, principal, created, id);
CREATE INDEX bridle_server_sessions_busy ON bridle_server_sessions (tenant) WHERE pending > 0;
CREATE TABLE bridle_server_turns (
	session   TEXT NOT NULL,
	number    BIGINT NOT NULL,
	id        TEXT NOT NULL,
	digest    TEXT NOT NULL,
	prompt    TEXT NOT NULL,
	state     TEXT NOT NULL,
	cancelled BOOLEAN NOT NULL,
	outcome   TEXT NOT NULL,
	created   BIGINT NOT NULL,
	PRIMARY KEY (session, number),
	UNIQUE (session, id)
);
CREATE TABLE bridle_server_waits (
	session TEXT NOT NULL,
	id      TEXT NOT NULL,
	kind    TEXT NOT NULL,
	request TEXT NOT NULL,
	answer  TEXT NOT NULL,
	expires BIGINT NOT NULL,
	PRIMARY KEY (session, id)
);
CREATE TABLE bridle_server_messages (
	session TEXT NOT NULL,
	id      TEXT NOT NULL,
	message TEXT NOT NULL,
	reply   TEXT NOT NULL,
	expires BIGINT NOT NULL,
	PRIMARY KEY (session, id)
);`,
}
