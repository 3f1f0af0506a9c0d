package memory

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/bridle/bridle/host/event"

	"github.com/bridle/bridle/internal/context/search/terms"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// Database holds the tables of every owner.
type Database interface {
	// Begin starts a transaction. Unless it is to write, it may return nil for a
	// database that does not exist yet.
	Begin(ctx context.Context, write bool) (*sql.Tx, error)
	// Scrub removes what deleted rows have left in the files.
	Scrub(ctx context.Context) error
}

// Memory is one owner's part of a database. It reaches no other row, not even
// for statistics. It is safe for concurrent use.
type Memory struct {
	Database Database
	Owner    event.Owner
}

// tx is a transaction on one owner's rows. Each statement has the owner as $1.
type tx struct {
	sql   *sql.Tx
	owner string
	// seq is the number of the owner's latest entry in the audit. Only a write has it.
	seq int64
}

func (t *tx) exec(ctx context.Context, statement string, args ...any) error {
	_, err := t.sql.ExecContext(ctx, statement, append([]any{t.owner}, args...)...)
	return err
}

func (t *tx) row(ctx context.Context, statement string, args ...any) *sql.Row {
	return t.sql.QueryRowContext(ctx, statement, append([]any{t.owner}, args...)...)
}

// query is [sqlrow.All] on the owner's rows.
func query[T any](ctx context.Context, t *tx, fields func(*T) []any, statement string, args ...any) ([]T, error) {
	return sqlrow.All(ctx, t.sql, fields, statement, append([]any{t.owner}, args...)...)
}

// read calls f, unless there is no database yet.
func (m Memory) read(ctx context.Context, f func(*tx) error) error {
	return m.transact(ctx, false, f)
}

// write calls f with the owner's row locked, and its postings up to date.
func (m Memory) write(ctx context.Context, f func(*tx) error) error {
	return m.transact(ctx, true, func(t *tx) error {
		if err := t.lock(ctx, m.Owner); err != nil {
			return err
		}
		return f(t)
	})
}

func (m Memory) transact(ctx context.Context, write bool, f func(*tx) error) error {
	begun, err := m.Database.Begin(ctx, write)
	if begun == nil {
		return err
	}
	defer func() { _ = begun.Rollback() }() // it fails only after the commit
	err = f(&tx{sql: begun, owner: ownerKey(m.Owner)})
	if err == nil {
		err = begun.Commit()
	}
	if file, ok := m.Database.(*SQLite); ok {
		return file.explain(err)
	}
	return err
}

func (t *tx) lock(ctx context.Context, o event.Owner) error {
	var tokenizer int
	err := t.row(ctx, `INSERT INTO bridle_memory_owners VALUES ($1, $2, $3, $4, 0, 0, $5)
		ON CONFLICT (owner) DO UPDATE SET scope = excluded.scope RETURNING tokenizer`,
		o.Tenant, o.Principal, o.Scope, terms.Version).Scan(&tokenizer)
	if err == nil && tokenizer != terms.Version {
		err = t.reindex(ctx)
	}
	if err != nil {
		return err
	}
	return t.row(ctx, `SELECT coalesce(max(seq), 0) FROM bridle_memory_audit WHERE owner = $1`).Scan(&t.seq)
}

// records returns the owner's records that meet a condition, the oldest first.
func (t *tx) records(ctx context.Context, condition string, args ...any) ([]Record, error) {
	return query(ctx, t, func(r *Record) []any {
		return []any{&r.ID, &r.State, &r.Text, &r.By, &r.Session, &r.Supersedes, sqlrow.Time(&r.Created)}
	}, `SELECT id, state, text, actor, session, supersedes, created FROM bridle_memory_records WHERE owner = $1 AND `+condition+` ORDER BY seq`, args...)
}

// List returns the records that have not been forgotten, the oldest first.
func (m Memory) List(ctx context.Context) (records []Record, err error) {
	err = m.read(ctx, func(t *tx) (err error) {
		records, err = t.records(ctx, "state <> $2", Forgotten)
		return err
	})
	return records, err
}

// Audit returns every change and every recall, the oldest first.
func (m Memory) Audit(ctx context.Context) (entries []Entry, err error) {
	err = m.read(ctx, func(t *tx) (err error) {
		entries, err = query(ctx, t, func(e *Entry) []any {
			return []any{sqlrow.Time(&e.Time), &e.Action, &e.ID, &e.By, &e.Session, &e.Evidence}
		}, `SELECT time, action, id, actor, session, evidence FROM bridle_memory_audit WHERE owner = $1 ORDER BY seq`)
		return err
	})
	return entries, err
}

// migrations make the tables, each with a database's own options. They and every
// query keep to the SQL that SQLite and Postgres share. An owner's row counts its
// active records and their terms, and has the version of the tokenizer that made
// its postings.
func migrations(options string) []string {
	return []string{fmt.Sprintf(`
CREATE TABLE bridle_memory_owners (
	owner TEXT PRIMARY KEY, tenant TEXT NOT NULL, principal TEXT NOT NULL, scope TEXT NOT NULL,
	records BIGINT NOT NULL, length BIGINT NOT NULL, tokenizer INTEGER NOT NULL)%[1]s;
CREATE TABLE bridle_memory_records (
	owner TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, state TEXT NOT NULL, text TEXT NOT NULL,
	actor TEXT NOT NULL, session TEXT NOT NULL, supersedes TEXT NOT NULL, created BIGINT NOT NULL,
	PRIMARY KEY (owner, id))%[1]s;
CREATE TABLE bridle_memory_postings (
	owner TEXT NOT NULL, term TEXT NOT NULL, id TEXT NOT NULL, frequency INTEGER NOT NULL, length INTEGER NOT NULL,
	PRIMARY KEY (owner, term, id))%[1]s;
CREATE TABLE bridle_memory_audit (
	owner TEXT NOT NULL, seq BIGINT NOT NULL, time BIGINT NOT NULL, action TEXT NOT NULL, id TEXT NOT NULL,
	actor TEXT NOT NULL, session TEXT NOT NULL, evidence TEXT NOT NULL,
	PRIMARY KEY (owner, seq))%[1]s;`, options)}
}
