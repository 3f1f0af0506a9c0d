package journal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlite"
)

// sqliteMigrations make SQLite's tables. Their number is the file's format, which
// covers the hash chain too. A deleted rating keeps its row and its version, so that none is used twice.
var sqliteMigrations = []string{
	`
CREATE TABLE sessions (
	id        TEXT PRIMARY KEY,
	workspace TEXT NOT NULL,
	tenant    TEXT NOT NULL,
	principal TEXT NOT NULL,
	parent    TEXT NOT NULL,
	title     TEXT NOT NULL,
	created   INTEGER NOT NULL,
	updated   INTEGER NOT NULL,
	last_seq  INTEGER NOT NULL,
	last_hash BLOB NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX sessions_by_tenant ON sessions (tenant, created, id);
CREATE TABLE events (
	session TEXT NOT NULL,
	seq     INTEGER NOT NULL,
	time    INTEGER NOT NULL,
	type    TEXT NOT NULL,
	data    TEXT NOT NULL,
	hash    BLOB NOT NULL,
	PRIMARY KEY (session, seq)
) STRICT;
CREATE TABLE ratings (
	session TEXT NOT NULL,
	message INTEGER NOT NULL,
	score   INTEGER NOT NULL,
	note    TEXT NOT NULL,
	version INTEGER NOT NULL,
	updated INTEGER NOT NULL,
	deleted INTEGER NOT NULL,
	PRIMARY KEY (session, message)
) STRICT, WITHOUT ROWID;`,
	// The database itself erases blobs, since an older process that has it open knows of none.
	`CREATE TABLE blobs (session TEXT NOT NULL, digest TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (session, digest)) STRICT;
CREATE TRIGGER erase_blobs AFTER DELETE ON sessions BEGIN DELETE FROM blobs WHERE session = old.id; END`,
}

// local is the engine of one machine. A file lock holds a session.
type local struct {
	dir                     string
	file                    sqlite.File
	db                      *sql.DB
	create, advance, insert *sql.Stmt
	// unwritable says why the store can only be read, if that is so.
	unwritable error
}

// Open opens the SQLite store in a folder, which it makes if need be.
func Open(ctx context.Context, dir string) (*Store, error) {
	s, path := &local{dir: dir}, filepath.Join(dir, "journal.db")
	if err := s.open(ctx, path); err != nil {
		if s.db != nil {
			s.db.Close()
		}
		return nil, fmt.Errorf("open the journal %s: %w", path, advise(err))
	}
	return newStore(path, s.db, s), nil
}

// OpenArchive is [Open] for a short task that may only need to read. On a full
// or read-only disk it still gives a store, in which each write fails.
func OpenArchive(ctx context.Context, dir string) (*Store, error) {
	store, failure := Open(ctx, dir)
	if failure == nil {
		return store, nil
	}
	// Without its index, which needs the disk, SQLite would overlook what is in the log.
	path := filepath.Join(dir, "journal.db")
	for _, suffix := range []string{"-wal", "-journal"} { // the second holds what a crash left half done
		if log, err := os.Stat(path + suffix); !errors.Is(err, os.ErrNotExist) && (err != nil || log.Size() > 0) {
			return nil, failure
		}
	}
	db, err := sqlite.Connect(path, "mode=ro&immutable=1")
	if err != nil {
		return nil, failure
	}
	var format int // an older one can be read as it is
	if db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&format) != nil || format < 1 || format > len(sqliteMigrations) {
		db.Close()
		return nil, failure
	}
	store = newStore(path, db, &local{file: sqlite.File{Path: path}, db: db, unwritable: failure})
	store.predatesBlobs = format == 1
	return store, nil
}

func (s *local) open(ctx context.Context, path string) (err error) {
	if err := os.MkdirAll(filepath.Join(s.dir, "locks"), 0o700); err != nil {
		return err
	}
	s.file = sqlite.File{Path: path, Migrations: sqliteMigrations, WAL: true, Pragmas: []string{"cache_size(-512)", "secure_delete(ON)"}}
	s.db, err = s.file.Open(ctx)
	if err != nil {
		return err
	}
	for stmt, text := range map[**sql.Stmt]string{
		&s.create: `INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, '', ?6, ?6, 0, x'')`,
		&s.advance: `UPDATE sessions SET last_seq = ?1, last_hash = ?2, updated = ?3, title = iif(title = '', ?4, title)
			WHERE id = ?5 AND last_seq = ?6`,
		&s.insert: `INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)`,
	} {
		*stmt, err = s.db.PrepareContext(ctx, text)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *local) hold(id string) (hold, error) {
	if s.unwritable != nil {
		return nil, s.unwritable
	}
	return tryLock(filepath.Join(s.dir, "locks", id+".lock"))
}

func (s *local) commit(group []*batch) error {
	tx, err := s.begin(context.Background())
	if err != nil {
		return err
	}
	for _, b := range group {
		if err := s.append(tx, b); errors.Is(err, errOvertaken) {
			b.err = err
		} else if err != nil {
			_ = tx.Rollback() // SQLite may have rolled back already
			return err
		}
	}
	return tx.Commit()
}

// append adds a batch, provided that the session still ends just before it.
func (s *local) append(tx *sql.Tx, b *batch) error {
	first, last := b.records[0], b.last()
	if start, ok := b.events[0].Data.(event.SessionStart); ok {
		if _, err := tx.Stmt(s.create).Exec(b.session, start.Workspace, start.Tenant, start.Principal, start.Parent, first.time); err != nil {
			return err
		}
	}
	result, err := tx.Stmt(s.advance).Exec(last.seq, last.hash, last.time, title(b.events), b.session, first.seq-1)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n != 1 {
		return errors.Join(errOvertaken, err)
	}
	insert := tx.Stmt(s.insert)
	for _, r := range b.records {
		if _, err := insert.Exec(b.session, r.seq, r.time, r.kind, string(r.data), r.hash); err != nil {
			return err
		}
		for _, blob := range r.blobs {
			if _, err := tx.Exec(`INSERT OR IGNORE INTO blobs VALUES (?, ?, coalesce(?, x''))`, b.session, blob.SHA256, blob.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *local) begin(ctx context.Context) (tx *sql.Tx, err error) {
	if s.unwritable != nil {
		return nil, s.unwritable
	}
	err = s.file.Outwait(func() (err error) {
		tx, err = s.db.BeginTx(ctx, nil)
		return err
	})
	return tx, err
}

func (s *local) retry(_ context.Context, try func() error) error { return s.file.Outwait(try) }
func (s *local) markErased() error                               { return s.file.MarkErased() }
func (s *local) scrub(ctx context.Context) error                 { return s.file.Scrub(ctx) }
func (*local) dialect(statement string) string                   { return strings.ReplaceAll(statement, "bridle_", "") }
func (*local) exact(text string) any                             { return text }
func (s *local) close() error                                    { return s.db.Close() }

// lock is a [hold] by a file lock, which the system releases if the process dies. Its file
// exists only while it is held, or after such a death.
type lock struct{ file *flock.Flock }

// tryLock fails with [ErrHeld] if somebody else has the lock.
func tryLock(path string) (lock, error) {
	for {
		file := flock.New(path)
		if held, err := file.TryLock(); err != nil {
			return lock{}, err
		} else if !held {
			return lock{}, ErrHeld
		}
		locked, err := file.Stat()
		if err != nil {
			return lock{}, errors.Join(err, file.Close())
		}
		named, err := os.Stat(path)
		if err == nil && os.SameFile(locked, named) {
			return lock{file}, nil
		}
		file.Close()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return lock{}, err
		}
		// The last holder removed the file between its opening and its locking.
	}
}

func (lock) life() context.Context { return context.Background() }
func (lock) check() error          { return nil }

// release may be called again, and then leaves the next holder's file alone.
func (l lock) release() error {
	switch {
	case !l.file.Locked():
		return nil
	case runtime.GOOS == "windows": // which removes only a file that nobody has open
		defer os.Remove(l.file.Path())
	default:
		_ = os.Remove(l.file.Path()) // a file that stays does no harm
	}
	return l.file.Close()
}
