// Package sqlrow reads a query's rows into values, on SQLite or Postgres.
package sqlrow

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// Querier is a database or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, statement string, args ...any) (*sql.Rows, error)
}

// All returns a value for each row; fields says where its columns go. It keeps no
// connection afterwards, so a slow reader holds up nobody.
func All[T any](ctx context.Context, from Querier, fields func(*T) []any, statement string, args ...any) ([]T, error) {
	return Until(ctx, from, fields, func(T) bool { return false }, statement, args...)
}

// Until is [All] that stops after the first row of which enough says so.
func Until[T any](ctx context.Context, from Querier, fields func(*T) []any, enough func(T) bool, statement string, args ...any) (found []T, _ error) {
	rows, err := from.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var value T
		if err := rows.Scan(fields(&value)...); err != nil {
			return nil, err
		}
		found = append(found, value)
		if enough(value) {
			break
		}
	}
	return found, rows.Err()
}

// Only is the fields of a row with one column.
func Only[T any](value *T) []any { return []any{value} }

// Scanner is a field that converts its column.
type Scanner func(column any) error

// Scan implements [sql.Scanner].
func (scan Scanner) Scan(column any) error { return scan(column) }

// Time is the field of a time that is stored as microseconds since 1970.
func Time(to *time.Time) Scanner {
	return func(column any) error {
		micros, ok := column.(int64)
		if !ok {
			return fmt.Errorf("the stored time %v is not a number", column)
		}
		*to = time.UnixMicro(micros).UTC()
		return nil
	}
}

// Now returns the present time as [Time] would read it back.
func Now() time.Time { return time.UnixMicro(time.Now().UnixMicro()).UTC() }
