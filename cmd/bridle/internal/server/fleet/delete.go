package fleet

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/internal/agent/erase"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/journal/db/postgres"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// DeleteFleetRows makes a store that is opened outside a server also delete a
// session's fleet rows, if a fleet has used the database.
func DeleteFleetRows(ctx context.Context, db *sql.DB, tables *store.Store) error {
	used, err := postgres.HasTable(ctx, db, "bridle_takeovers")
	if err != nil || !used {
		return err
	}
	tables.OnDelete = deleteRows
	return migrate(ctx, db)
}

// deleteRows leaves only a session's ID, by which each machine finds its folder.
// A job that is running stays until River clears it away; it has only the ID too.
func deleteRows(ctx context.Context, tx *sql.Tx, session string) error {
	_, err := tx.ExecContext(ctx, `
WITH takeovers AS (
	DELETE FROM bridle_takeovers WHERE session = $1
), jobs AS (
	DELETE FROM river_job WHERE kind = $2 AND args @> jsonb_build_object('session', $1::text) AND state <> 'running'
)
INSERT INTO bridle_erased VALUES ($1, clock_timestamp()) ON CONFLICT (session) DO UPDATE SET time = excluded.time`, session, sessionJob{}.Kind())
	return err
}

// startClearing removes erased sessions' folders from this machine, at once and
// then at each poll. Stopping it waits for that to end.
func startClearing(db *sql.DB, places dirs.Dirs, log *slog.Logger) (stop func()) {
	var since time.Time
	return background(func(ctx context.Context) {
		repeat(ctx, poll, log, "the folders of erased sessions cannot be removed", func() error {
			next, err := clearFolders(ctx, db, places, since)
			if err == nil {
				since = next
			}
			return err
		})
	})
}

// clearFolders looks at the sessions that were erased since a time, and returns
// the time for the next look.
func clearFolders(ctx context.Context, db *sql.DB, places dirs.Dirs, since time.Time) (next time.Time, _ error) {
	// The looks overlap, since a row is seen only when its transaction commits.
	if err := db.QueryRowContext(ctx, `SELECT now() - interval '2 minutes'`).Scan(&next); err != nil {
		return next, err
	}
	// An erased session may have been imported again.
	erased, err := sqlrow.All(ctx, db, sqlrow.Only[string],
		`SELECT session FROM bridle_erased WHERE time >= $1 AND NOT EXISTS (SELECT FROM bridle_sessions WHERE id = session)`, since)
	for _, id := range erased {
		err = errors.Join(err, erase.Folder(places, id))
	}
	return next, err
}
