package retrieval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/bridle/bridle/internal/context/search/terms"
	"github.com/bridle/bridle/internal/journal/db/sqlite"
)

// format is the version of the tables, of what [analyze] makes, and of the terms.
const format = 1*1000 + terms.Version

// The index holds no text. FTS5 has one token for each term of a file, which
// also says how the file uses it: see [usage].
const tables = `
CREATE TABLE state (generation INTEGER NOT NULL, purged TEXT NOT NULL) STRICT;
CREATE TABLE files (
	id        INTEGER PRIMARY KEY AUTOINCREMENT,
	path      BLOB NOT NULL,
	stamp     INTEGER NOT NULL,
	digest    BLOB NOT NULL,
	length    INTEGER NOT NULL,
	generated INTEGER NOT NULL
) STRICT;
CREATE TABLE vectors (file INTEGER NOT NULL, model TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (file, model)) STRICT;
CREATE VIRTUAL TABLE tokens USING fts5(text, content='', contentless_delete=1, detail=none, tokenize="ascii tokenchars '_'");
CREATE VIRTUAL TABLE postings USING fts5vocab(tokens, instance);`

var errUnusable = errors.New("the index is damaged, or of another version")

// unusable reports whether an error calls for a new index.
func unusable(err error) bool {
	if e, ok := errors.AsType[*driver.Error](err); ok {
		code := e.Code() & 0xff
		return code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB || code == sqlite3.SQLITE_ERROR || code == sqlite3.SQLITE_CONSTRAINT
	}
	return errors.Is(err, errUnusable)
}

type digest = [sha256.Size]byte

// file is what the index knows of a file.
type file struct {
	id   int64
	path string
	// stamp sums up the file's size and times. Zero says that it must be read again.
	stamp  int64
	digest digest
	// length counts its terms. A binary or unreadable file has none.
	length    int
	generated bool
	// walk is the number of the last walk that found it.
	walk int
}

// store is an index's database, and a copy of its table of files. Whoever uses
// it holds the index's lock.
type store struct {
	// path is empty for a store in memory.
	path string
	db   *sql.DB
	// generation is drawn anew at each write, so that the copy is known to be current.
	generation int64
	// purged is the key of the exclusions that the store is known to respect.
	purged string
	byPath map[string]*file
	byID   map[int64]*file
	length int
}

// open connects, and catches up with what others have written. A store on the
// disk is open only while it is locked, so that any process may replace it.
func (s *store) open() (err error) {
	if s.path == "" {
		s.db, err = sql.Open("sqlite", "file::memory:?_pragma=temp_store(MEMORY)")
	} else { // it is a cache, so it is worth no syncs
		s.db, err = sqlite.Connect(s.path, "_pragma=synchronous(OFF)&_pragma=secure_delete(ON)&_pragma=temp_store(MEMORY)")
	}
	if err != nil {
		return err
	}
	s.db.SetMaxOpenConns(1)
	var version int
	if err := s.db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version == 0 {
		_, err = s.db.Exec(fmt.Sprintf("BEGIN; %s INSERT INTO state VALUES (%d, ''); PRAGMA user_version = %d; COMMIT", tables, newGeneration(), format))
	} else if version != format {
		err = errUnusable
	}
	if err != nil {
		return err
	}
	var generation int64
	if err := s.db.QueryRow("SELECT generation, purged FROM state").Scan(&generation, &s.purged); err != nil {
		return fmt.Errorf("%w: %w", errUnusable, err)
	}
	if generation == s.generation {
		return nil
	}
	if err := s.load(); err != nil {
		return err
	}
	s.generation = generation
	return nil
}

func newGeneration() int64 { return rand.Int64() | 1 }

func (s *store) close() {
	if s.db != nil {
		s.db.Close() // every write has been committed, or has failed
		s.db = nil
	}
}

// discard deletes a closed store.
func (s *store) discard() error {
	return errors.Join(os.RemoveAll(s.path+"-journal"), os.RemoveAll(s.path))
}

func (s *store) load() error {
	s.generation, s.byPath, s.byID, s.length = 0, map[string]*file{}, map[int64]*file{}, 0
	return s.each("SELECT id, path, stamp, digest, length, generated FROM files", nil, func(rows *sql.Rows) error {
		var f file
		var raw sql.RawBytes
		if err := rows.Scan(&f.id, &f.path, &f.stamp, &raw, &f.length, &f.generated); err != nil {
			return errUnusable
		}
		copy(f.digest[:], raw)
		s.remember(&f)
		return nil
	})
}

func (s *store) each(query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := s.db.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (s *store) remember(f *file) {
	s.byPath[f.path], s.byID[f.id] = f, f
	s.length += f.length
}

// change is one transaction's worth of writes.
type change struct {
	removed, restamped []*file
	added              []document
}

// apply makes all of a change, or none if it fails or ctx ends.
func (s *store) apply(ctx context.Context, c change) error {
	if len(c.removed)+len(c.restamped)+len(c.added) == 0 {
		return nil
	}
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	// exec does nothing after the first error, which it leaves in err.
	exec := func(query string, args ...any) (id int64) {
		err = cmp.Or(err, context.Cause(ctx))
		if err != nil {
			return 0
		}
		var result sql.Result
		result, err = tx.Exec(query, args...)
		if err == nil {
			id, err = result.LastInsertId()
		}
		return id
	}
	// Until the commit, the copy is not to be trusted.
	s.generation = 0
	generation := newGeneration()
	exec("UPDATE state SET generation = ?", generation)
	for _, f := range c.removed {
		exec("DELETE FROM files WHERE id = ?1; DELETE FROM vectors WHERE file = ?1; DELETE FROM tokens WHERE rowid = ?1", f.id)
		delete(s.byPath, f.path)
		delete(s.byID, f.id)
		s.length -= f.length
	}
	for _, f := range c.restamped {
		exec("UPDATE files SET stamp = ? WHERE id = ?", f.stamp, f.id)
	}
	for _, d := range c.added {
		d.id = exec("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?)", []byte(d.path), d.stamp, d.digest[:], d.length, d.generated)
		s.remember(d.file)
	}
	// These come last and together, since FTS5 starts a new segment after other writes.
	for _, d := range c.added {
		exec("INSERT INTO tokens (rowid, text) VALUES (?, ?)", d.id, d.tokens)
	}
	if err != nil {
		_ = tx.Rollback() // err says what went wrong
		if s.path == "" { // a store in memory is never reopened, so its copy is mended here
			return errors.Join(err, s.load())
		}
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.generation = generation
	return nil
}

// purge removes what the exclusions cover, and every trace of all files that have been
// removed: FTS5 only marks those until it merges, and SQLite zeroes what it frees.
func (s *store) purge(excluded exclusions) error {
	key := excluded.key()
	if s.purged == key {
		return nil
	}
	var c change
	for _, f := range s.byID {
		if excluded.covers(f.path) {
			c.removed = append(c.removed, f)
		}
	}
	if err := s.apply(context.Background(), c); err != nil {
		return err
	}
	if _, err := s.db.Exec("INSERT INTO tokens (tokens) VALUES ('optimize'); UPDATE state SET purged = ?", key); err != nil {
		return err
	}
	s.purged = key
	return nil
}

// usages calls yield for each file that holds a term. The term is a value, never FTS5 syntax.
func (s *store) usages(term string, yield func(*file, usage)) error {
	if s.db == nil {
		return nil
	}
	var list sql.NullString // one row costs much less than thousands
	const query = "SELECT group_concat(substr(term, ?) || doc) FROM postings WHERE term >= ? AND term <= ?"
	if err := s.db.QueryRow(query, -usageSize, term+"_", term+"_~").Scan(&list); err != nil || !list.Valid {
		return err
	}
	for item := range strings.SplitSeq(list.String, ",") {
		id, _ := strconv.ParseInt(item[min(usageSize, len(item)):], 10, 64) // no file has the ID 0
		f := s.byID[id]
		if f == nil {
			return errUnusable
		}
		yield(f, parseUsage(item))
	}
	return nil
}
