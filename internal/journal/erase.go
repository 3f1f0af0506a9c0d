package journal

import (
	"context"
	"fmt"
	"slices"

	"github.com/bridle/bridle/internal/journal/db/sqlite"
)

// Erase removes a session, with its blobs, its ratings and the sessions of its sub-agents,
// all at once or not at all. It fails with [ErrHeld] if one of them is in use.
// Call [Store.Scrub] afterwards.
//
// While it holds them, it first calls prepare with all of them, the named one
// first. If that fails, they stay.
func (s *Store) Erase(ctx context.Context, id string, prepare func([]Session) error) error {
	// Only a stored session's ID may become the name of a lock file.
	if _, err := s.Session(ctx, id); err != nil {
		return err
	}
	var family []Session
	var holds []hold
	for ids := []string{id}; len(family) < len(ids); {
		next := ids[len(family)]
		l, err := s.hold(next, Readers{})
		if err != nil {
			return err
		}
		defer l.Close()
		// Only now that it is held can it gain no more events or sub-agents.
		found, err := s.list(ctx, `id = $1 OR parent = $1`, next)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(found, func(f Session) bool { return f.ID == next })
		if at < 0 {
			return fmt.Errorf("%w: %q", ErrNotFound, next)
		}
		family = append(family, found[at])
		holds = append(holds, l.hold)
		for _, child := range found {
			if !slices.Contains(ids, child.ID) {
				ids = append(ids, child.ID)
			}
		}
	}
	if err := prepare(family); err != nil {
		return err
	}
	if err := s.deleteRows(ctx, family, holds); err != nil {
		return fmt.Errorf("erase session %s from the journal %s: %w", id, s.name, sqlite.Advise(err))
	}
	return nil
}

func (s *Store) deleteRows(ctx context.Context, sessions []Session, holds []hold) error {
	tx, err := s.engine.begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it fails after a commit
	for _, session := range sessions {
		for _, statement := range []string{
			`DELETE FROM bridle_sessions WHERE id = $1`, // its blobs go with it
			`DELETE FROM bridle_events WHERE session = $1`,
			`DELETE FROM bridle_ratings WHERE session = $1`,
		} {
			if _, err := tx.ExecContext(ctx, s.engine.dialect(statement), session.ID); err != nil {
				return err
			}
		}
	}
	for _, h := range holds {
		if err := h.check(); err != nil {
			return err
		}
	}
	if err := s.engine.markErased(); err != nil {
		return err
	}
	return tx.Commit()
}

// Scrub removes what erased sessions have left in the database's files, also if
// another process erased them. Postgres allows only a part of that.
func (s *Store) Scrub(ctx context.Context) error { return s.engine.scrub(ctx) }

// Relatives lists the sessions that began with the same events as one: its forks,
// what it is a fork of, and their forks. A fork keeps the times of what it copies.
func (s *Store) Relatives(ctx context.Context, of Session) ([]Session, error) {
	return s.list(ctx, `tenant = $1 AND created = $2 AND workspace = $3 AND principal = $4 AND parent = '' AND id <> $5 ORDER BY id`,
		of.Tenant, of.Created.UnixMicro(), of.Workspace, of.Principal, of.ID)
}
