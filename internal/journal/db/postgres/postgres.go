// Package postgres holds what the stores on Postgres share: migrations, and
// ways to outlast a lost connection. It links no driver; the database must have
// been opened with that of pgx.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Begin starts a transaction that the server ends if it is left idle, so that a
// frozen process does not keep its locks.
func Begin(ctx context.Context, db *sql.DB) (*sql.Tx, error) {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = '10s'`); err != nil {
		_ = tx.Rollback() // err says what went wrong
		return nil, err
	}
	return tx, nil
}

// Retry calls try again while it fails in a way that may pass, until ctx ends or
// patience has gone by. A try whose answer was lost may have taken effect.
func Retry(ctx context.Context, patience time.Duration, try func() error) error {
	const longest = 250 * time.Millisecond
	began := time.Now()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, longest) {
		err := try()
		if !Transient(err) || time.Since(began) >= patience {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

// Transient reports whether an error of the database may pass by itself.
func Transient(err error) bool {
	var refusal interface{ SQLState() string }
	if !errors.As(err, &refusal) { // the server did not answer
		return err != nil && !strings.Contains(err.Error(), "database is closed")
	}
	return slices.ContainsFunc([]string{
		"08",    // the connection broke
		"40",    // a deadlock, or a failure to serialize
		"53300", // too many connections
		"55P03", // a lock timed out
		"57",    // the statement was cancelled, or the server is stopping or starting
	}, func(class string) bool { return strings.HasPrefix(refusal.SQLState(), class) })
}

// Scrub has Postgres drop the deleted rows of some tables, and take new samples
// of them for its statistics. That holds up nobody. The rows' bytes can stay in
// the files until their space is used again: only VACUUM FULL rewrites a table,
// and it would stop every session while it ran.
func Scrub(ctx context.Context, db *sql.DB, tables ...string) error {
	if _, err := db.ExecContext(ctx, "VACUUM (ANALYZE, SKIP_LOCKED) "+strings.Join(tables, ", ")); err != nil {
		return fmt.Errorf("vacuum the tables in Postgres: %w", err)
	}
	return nil
}
