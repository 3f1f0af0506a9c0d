package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/journal/db/postgres"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// writeTimeout bounds a transaction, which its caller cannot cancel.
const writeTimeout = time.Minute

// change is the statements of one transaction.
type change func(context.Context, *sql.Tx) error

// transact returns once a change is durable, or has failed as a whole. It ignores
// the end of ctx, or a commit could be left without its wake-up.
func (s *Store) transact(ctx context.Context, c change) error {
	ctx = context.WithoutCancel(ctx)
	if s.file != nil {
		return s.file.group.join(ctx, s.writes, c)
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return commit(ctx, s.writes, c)
}

func commit(ctx context.Context, db *sql.DB, c change) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := c(ctx, tx); err != nil {
		_ = tx.Rollback() // err says what went wrong
		return err
	}
	return tx.Commit()
}

// transactAndDispatch is transact for a change that gives a session's holder work.
func (s *Store) transactAndDispatch(ctx context.Context, session string, c change) error {
	err := s.transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := c(ctx, tx); err != nil {
			return err
		}
		return s.Dispatcher.Enqueue(ctx, tx, session)
	})
	if err == nil {
		s.Dispatcher.Start(session)
		s.Hub.Wake(Topic{Work, session})
	}
	return err
}

// retry repeats an idempotent change while Postgres restarts.
func (s *Store) retry(ctx context.Context, try func() error) (err error) {
	if s.file != nil {
		return try()
	}
	_ = postgres.Retry(ctx, 10*time.Second, func() error { // err has the last word
		err = try()
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		return err
	})
	return err
}

func (s *Store) exec(ctx context.Context, statement string, args ...any) error {
	return s.transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	})
}

// update is exec that fails with [ErrNotFound] if it touches no row.
func (s *Store) update(ctx context.Context, statement string, args ...any) error {
	_, err := returning(ctx, s, sqlrow.Only[int], statement+` RETURNING 1`, args...)
	return err
}

// returning is [one] for a statement that writes.
func returning[T any](ctx context.Context, s *Store, fields func(*T) []any, statement string, args ...any) (row T, err error) {
	err = s.transact(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		row, err = one(ctx, tx, fields, statement, args...)
		return err
	})
	return row, err
}

// one is [sqlrow.All] for a single row, and fails with [ErrNotFound] if there is none.
func one[T any](ctx context.Context, from sqlrow.Querier, fields func(*T) []any, statement string, args ...any) (row T, _ error) {
	found, err := sqlrow.All(ctx, from, fields, statement, args...)
	if err != nil {
		return row, err
	} else if len(found) == 0 {
		return row, ErrNotFound
	}
	return found[0], nil
}

// decoded is the field of a value that is stored as JSON. An empty column leaves it as it is.
func decoded[T any](to *T) sqlrow.Scanner {
	return func(column any) error {
		if text, _ := column.(string); text != "" {
			return json.Unmarshal([]byte(text), to)
		}
		return nil
	}
}

func encode[T any](value T) string {
	text, _ := json.Marshal(value) // the store's types all encode
	return string(text)
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }
