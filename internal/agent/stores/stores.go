// Package stores opens the journal and the memory, which live in the same database.
package stores

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/journal"
)

// Stores are where sessions and memories are kept.
type Stores struct {
	Journal *journal.Store
	Memory  memory.Database
}

// Open opens the stores in Postgres, or in places if db is nil. The lease is that
// of [journal.OpenPostgres]. After an error there is nothing to close.
func Open(ctx context.Context, places dirs.Dirs, db *sql.DB, lease time.Duration) (s Stores, err error) {
	if db == nil {
		s.Memory = memory.In(places.Journal) // which opens its file at the first use
		s.Journal, err = journal.Open(ctx, places.Journal)
		return s, err
	}
	s.Journal, err = journal.OpenPostgres(ctx, db, lease)
	if err != nil {
		return s, err
	}
	s.Memory, err = memory.OpenPostgres(ctx, db)
	if err != nil {
		return Stores{}, errors.Join(err, s.Journal.Close())
	}
	return s, nil
}

// Close closes what was opened, if anything. A Postgres database stays open.
func (s Stores) Close() (err error) {
	if s.Journal != nil {
		err = s.Journal.Close()
	}
	if file, ok := s.Memory.(*memory.SQLite); ok {
		return errors.Join(err, file.Close())
	}
	return err
}
