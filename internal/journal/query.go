package journal

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// query is [sqlrow.All] in the engine's dialect, with its retries.
func query[T any](ctx context.Context, s *Store, fields func(*T) []any, statement string, args ...any) (found []T, err error) {
	err = s.reading(ctx, func() (err error) {
		found, err = sqlrow.All(ctx, s.db, fields, s.engine.dialect(statement), args...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// reading runs a query with the engine's retries, and explains its failure.
func (s *Store) reading(ctx context.Context, try func() error) error {
	if err := s.engine.retry(ctx, try); err != nil {
		return fmt.Errorf("read the journal %s: %w", s.name, advise(err))
	}
	return nil
}

// storable reports whether both stores can keep some names as text.
func storable(names ...string) bool {
	all := strings.Join(names, " ")
	return utf8.ValidString(all) && !strings.Contains(all, "\x00")
}
