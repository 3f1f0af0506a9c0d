package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// Migrate brings the tables of one part of Bridle up to date, all at once or not
// at all. Its version is the number of steps that have been taken, so a released
// step never changes. Any number of processes may call it at once, and one that
// finds nothing to do needs no right to change tables.
func Migrate(ctx context.Context, db *sql.DB, part string, steps []string) error {
	exists, err := HasTable(ctx, db, "bridle_versions")
	if err != nil {
		return err
	}
	if exists {
		if taken, err := version(db.QueryRowContext(ctx, selectVersion, part), part, steps); err != nil || taken == len(steps) {
			return err
		}
	}
	tx, err := Begin(ctx, db)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it fails after a commit
	// The lock's key spells "bridle".
	if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(x'627269646c65'::bigint);
		CREATE TABLE IF NOT EXISTS bridle_versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL)`); err != nil {
		return fmt.Errorf("make the tables: %w", err)
	}
	taken, err := version(tx.QueryRowContext(ctx, selectVersion, part), part, steps)
	if err != nil {
		return err
	}
	for i := taken; i < len(steps); i++ {
		if _, err := tx.ExecContext(ctx, steps[i]); err != nil {
			return fmt.Errorf("bring the tables of the %s to version %d: %w", part, i+1, err)
		}
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO bridle_versions VALUES ($1, $2) ON CONFLICT (part) DO UPDATE SET version = $2`, part, len(steps)); err != nil {
		return err
	}
	return tx.Commit()
}

// HasTable reports whether a table exists.
func HasTable(ctx context.Context, db *sql.DB, name string) (exists bool, err error) {
	err = db.QueryRowContext(ctx, `SELECT to_regclass($1) IS NOT NULL`, name).Scan(&exists)
	return exists, err
}

const selectVersion = `SELECT version FROM bridle_versions WHERE part = $1`

func version(row *sql.Row, part string, steps []string) (taken int, err error) {
	err = row.Scan(&taken)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return 0, nil
	case taken > len(steps):
		return 0, fmt.Errorf("the tables of the %s have version %d, and this version of Bridle knows only up to %d: upgrade Bridle", part, taken, len(steps))
	}
	return taken, err
}
