package fleet

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"

	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/bridle/bridle/internal/journal/db/postgres"
)

// migrations make the fleet's own tables: a row for each lease that ran out during
// a turn, and one for each session that has been erased.
var migrations = []string{
	`
CREATE TABLE bridle_takeovers (
	session TEXT NOT NULL,
	turn    TEXT NOT NULL,
	epoch   BIGINT NOT NULL,
	holder  TEXT NOT NULL,
	expired TIMESTAMPTZ NOT NULL,
	PRIMARY KEY (session, turn, epoch)
);`,
	`
CREATE TABLE bridle_erased (
	session TEXT COLLATE "C" PRIMARY KEY,
	time    TIMESTAMPTZ NOT NULL
);
CREATE INDEX bridle_erased_by_time ON bridle_erased (time);`,
}

// migrate may run in any number of processes at once.
func migrate(ctx context.Context, db *sql.DB) error {
	if err := postgres.Migrate(ctx, db, "fleet", migrations); err != nil {
		return fmt.Errorf("open the fleet's tables: %w", err)
	}
	if err := migrateRiver(ctx, db); err != nil {
		return fmt.Errorf("open River's tables: %w", err)
	}
	return nil
}

// migrateRiver adds the lock that River's migrator lacks. Its steps cannot share
// a transaction, so the lock has one of its own.
func migrateRiver(ctx context.Context, db *sql.DB) error {
	migrator, err := rivermigrate.New(riverdatabasesql.New(db), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	lock, err := postgres.Begin(ctx, db)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }() // it has changed nothing
	if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('river_migration'))`); err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	// The migrator passes over versions that it does not know.
	var found int
	if err := lock.QueryRowContext(ctx, `SELECT max(version) FROM river_migration WHERE line = 'main'`).Scan(&found); err != nil {
		return err
	}
	if known := migrator.AllVersions(); found > known[len(known)-1].Version {
		return fmt.Errorf("they have version %d, and this version of Bridle knows only up to %d: upgrade Bridle", found, known[len(known)-1].Version)
	}
	return nil
}
