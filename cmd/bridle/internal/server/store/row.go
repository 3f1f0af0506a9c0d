package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"

	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// one is [sqlrow.All] for a single row, and fails with [ErrNotFound] if there is none.
func one[T any](ctx context.Context, from sqlrow.Querier, fields func(*T) []any, statement string, args ...any) (row T, _ error) {
	found, err := sqlrow.All(ctx, from, fields, statement, args...)
	if err != nil {
		return row, err
	} else if len(found) == 0 {
		return row, ErrNotFound
	}
	return found[0], nil
}

// decoded is the field of a value that is stored as JSON. An empty column leaves it as it is.
func decoded[T any](to *T) sqlrow.Scanner {
	return func(column any) error {
		if text, _ := column.(string); text != "" {
			return json.Unmarshal([]byte(text), to)
		}
		return nil
	}
}

func encode[T any](value T) string {
	text, _ := json.Marshal(value) // the store's types all encode
	return string(text)
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }
