package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/journal/db/postgres"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// Session is what the server keeps of a session, beside its journal.
type Session struct {
	ID string `json:"id"`
	Owner
	Recipe    string    `json:"recipe" doc:"The name of one of the operator's recipes"`
	Workspace string    `json:"workspace" doc:"The name of one of the operator's workspaces"`
	Created   time.Time `json:"created"`
	Turns     int64     `json:"turns" doc:"How many turns have been accepted"`
	Pending   int64     `json:"pending" doc:"How many of them are running or queued"`
}

const selectSessions = `SELECT id, tenant, principal, recipe, workspace, created, turns, pending FROM bridle_server_sessions `

func (s *Session) fields() []any {
	return []any{&s.ID, &s.Tenant, &s.Principal, &s.Recipe, &s.Workspace, sqlrow.Time(&s.Created), &s.Turns, &s.Pending}
}

// AddSession stores a new session's settings.
func (s *Store) AddSession(ctx context.Context, session Session) (Session, error) {
	session.Created = sqlrow.Now()
	err := s.exec(ctx, `INSERT INTO bridle_server_sessions VALUES ($1, $2, $3, $4, $5, $6, 0, 0)`,
		session.ID, session.Tenant, session.Principal, session.Recipe, session.Workspace, session.Created.UnixMicro())
	return session, err
}

// Session returns a session, whoever's it is.
func (s *Store) Session(ctx context.Context, id string) (Session, error) {
	return one(ctx, s.reads, (*Session).fields, selectSessions+`WHERE id = $1`, id)
}

// Owned returns a session. To anyone but its owner there is none.
func (s *Store) Owned(ctx context.Context, owner Owner, id string) (Session, error) {
	return one(ctx, s.reads, (*Session).fields, selectSessions+`WHERE id = $1 AND tenant = $2 AND principal = $3`, id, owner.Tenant, owner.Principal)
}

// Cursor is the session's place in [Store.Sessions], which outlasts its deletion.
func (s Session) Cursor() string { return fmt.Sprintf("%s.%d", s.ID, s.Created.UnixMicro()) }

// Sessions lists an owner's sessions, the newest first, from behind a cursor or a
// session's ID, if that is given.
func (s *Store) Sessions(ctx context.Context, owner Owner, cursor string, limit int) ([]Session, error) {
	after, created, _ := strings.Cut(cursor, ".")
	before, err := strconv.ParseInt(created, 10, 64)
	if cursor == "" {
		before = math.MaxInt64
	} else if err != nil {
		last, err := s.Owned(ctx, owner, cursor)
		if err != nil {
			return nil, err
		}
		before = last.Created.UnixMicro()
	}
	return sqlrow.All(ctx, s.reads, (*Session).fields,
		selectSessions+`WHERE tenant = $1 AND principal = $2 AND (created, id) < ($3, $4) ORDER BY created DESC, id DESC LIMIT $5`,
		owner.Tenant, owner.Principal, before, after, limit)
}

// Busy lists the sessions that have pending turns.
func (s *Store) Busy(ctx context.Context) ([]string, error) {
	return sqlrow.All(ctx, s.reads, sqlrow.Only[string], `SELECT id FROM bridle_server_sessions WHERE pending > 0`)
}

// Pending counts the turns that are running or queued.
func (s *Store) Pending(ctx context.Context) (int64, error) {
	return one(ctx, s.reads, sqlrow.Only[int64], `SELECT CAST(coalesce(sum(pending), 0) AS BIGINT) FROM bridle_server_sessions WHERE pending > 0`)
}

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
