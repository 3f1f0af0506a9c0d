package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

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
