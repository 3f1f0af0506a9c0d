package memory

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/bridle/bridle/internal/journal/db/postgres"
)

// Postgres is a [Database] that many machines share.
type Postgres struct{ db *sql.DB }

// OpenPostgres makes or upgrades the tables in a database.
func OpenPostgres(ctx context.Context, db *sql.DB) (Postgres, error) {
	if err := postgres.Migrate(ctx, db, "memory", migrations("")); err != nil {
		return Postgres{}, fmt.Errorf("open the memory in Postgres: %w", err)
	}
	return Postgres{db}, nil
}

// Begin implements [Database]. It waits a few seconds for a server that is restarting.
func (p Postgres) Begin(ctx context.Context, write bool) (tx *sql.Tx, err error) {
	const patience = 5 * time.Second
	err = postgres.Retry(ctx, patience, func() (err error) {
		if write {
			tx, err = postgres.Begin(ctx, p.db)
		} else {
			tx, err = p.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
		}
		return err
	})
	return tx, err
}

// Scrub implements [Database], as far as [postgres.Scrub] can.
func (p Postgres) Scrub(ctx context.Context) error {
	return postgres.Scrub(ctx, p.db, "bridle_memory_records", "bridle_memory_postings", "bridle_memory_audit")
}
