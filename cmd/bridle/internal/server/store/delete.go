package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/journal/db/postgres"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// ErrPending refuses to erase a session that has turns to run.
var ErrPending = fmt.Errorf("%w: the server has turns of it to run; cancel them, or wait for their end", host.ErrHeld)

// sessionTables have rows with a session's text.
var sessionTables = []string{"bridle_server_turns", "bridle_server_waits", "bridle_server_messages"}

// ClearSession removes a session's turns, waits and messages, unless it has
// pending turns. The session stays its owner's, to be deleted.
func (s *Store) ClearSession(ctx context.Context, id string) error {
	return s.erase(ctx, id, func(ctx context.Context, tx *sql.Tx) error {
		pending, err := one(ctx, tx, sqlrow.Only[int64], `UPDATE bridle_server_sessions SET turns = turns WHERE id = $1 RETURNING pending`, id)
		if err == nil && pending > 0 {
			return ErrPending
		}
		return err
	})
}

// DeleteSession removes every row about a session, also a turn that has been
// accepted since [Store.ClearSession]. It wakes whoever waits for news of it.
func (s *Store) DeleteSession(ctx context.Context, id string) error {
	defer s.Hub.Wake(Topic{Events, id})
	defer s.Hub.Wake(Topic{Results, id})
	return s.erase(ctx, id, func(ctx context.Context, tx *sql.Tx) error {
		_, err := one(ctx, tx, sqlrow.Only[string], `DELETE FROM bridle_server_sessions WHERE id = $1 RETURNING id`, id)
		if err != nil || s.OnDelete == nil {
			return err
		}
		return s.OnDelete(ctx, tx, id)
	})
}

// erase empties sessionTables of a session, after a change that locks its row.
// It does nothing if that change finds no row.
func (s *Store) erase(ctx context.Context, id string, first change) error {
	err := s.transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := first(ctx, tx); err != nil {
			return err
		}
		for _, table := range sessionTables {
			if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE session = $1`, id); err != nil {
				return err
			}
		}
		if s.file == nil {
			return nil
		}
		return s.file.MarkErased()
	})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Scrub removes what deleted sessions have left in the database's files.
// Postgres allows only a part of that.
func (s *Store) Scrub(ctx context.Context) error {
	if s.file == nil {
		return postgres.Scrub(ctx, s.writes, sessionTables...)
	}
	return s.file.Scrub(ctx)
}
