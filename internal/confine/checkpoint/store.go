package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/bridle/bridle/internal/journal/db/sqlite"
)

// migrations make a store's tables. A released one never changes.
var migrations = []string{`
	CREATE TABLE contents (id BLOB NOT NULL, part INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (id, part));
	-- A run is one tracker's state: the ids of its first pages, and then its deltas.
	CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, pages BLOB NOT NULL);
	CREATE TABLE deltas (id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, versions BLOB NOT NULL);
	-- A session has a mark while it may have changes that no step records.
	CREATE TABLE marks (session TEXT PRIMARY KEY, mark TEXT NOT NULL);
	CREATE TABLE steps (
		id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, turn INTEGER NOT NULL, made INTEGER NOT NULL,
		-- A step is a window's, or else it is an undo's. undone_by is the step that took it back, or -1 if that was a redo.
		is_undo INTEGER NOT NULL, unclear INTEGER NOT NULL, undone_by INTEGER NOT NULL DEFAULT 0,
		-- changes is NULL once the step has expired.
		changes BLOB, refs TEXT NOT NULL
	);
	CREATE INDEX steps_of_session ON steps (session)`}

// partSize is how much of a content one row holds.
const partSize = 1 << 20

// store is one workspace's folder of checkpoints, which any number of processes share:
//
//	checkpoints.db    contents, states and steps
//	git/              a repository that holds git's objects
//	runs/N            locked for as long as run N goes on
//	sessions/ID/      one for each session, with what its undos have replaced
//
// Whoever adds to it holds a lock beside it, shared, so that nothing is collected
// between its being stored and its being named. It is for one goroutine at a time.
type store struct {
	dir  string
	db   *sql.DB
	lock *flock.Flock
	// unsynced says that there are commits which a power cut could lose.
	unsynced bool
	// written counts the bytes of contents since the last collection.
	written int64
}

func (s *store) file() sqlite.File {
	return sqlite.File{
		Path: filepath.Join(s.dir, "checkpoints.db"), Migrations: migrations, WAL: true,
		Pragmas: []string{"journal_size_limit(4194304)"},
	}
}

func (s *store) sessionDir(session string) string { return filepath.Join(s.dir, "sessions", session) }

// enter takes the shared lock, and opens the store if need be. [store.leave] may follow even a failure.
func (s *store) enter(ctx context.Context) error {
	if s.lock == nil {
		if err := os.MkdirAll(filepath.Dir(s.dir), 0o700); err != nil {
			return err
		}
		s.lock = flock.New(s.dir + ".lock")
	}
	if _, err := s.lock.TryRLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	return s.open(ctx)
}

func (s *store) leave() {
	if s.lock != nil {
		_ = s.lock.Unlock() // it ends with the descriptor
	}
}

func (s *store) open(ctx context.Context) error {
	if s.db != nil {
		return nil
	}
	db, err := s.file().Open(ctx)
	if err != nil {
		return fmt.Errorf("open %s: %w", s.file().Path, err)
	}
	db.SetMaxOpenConns(1)
	s.db = db
	return nil
}

func (s *store) close() error {
	if s.db == nil {
		return nil
	}
	db := s.db
	s.db = nil
	return db.Close()
}

var errNotOpen = errors.New("the store of checkpoints could not be opened")

// write runs a transaction, which outlasts this process. A durable one, with all before it, also outlasts a power cut.
func (s *store) write(durable bool, work func(*sql.Tx) error) error {
	if s.db == nil {
		return errNotOpen
	}
	level := "NORMAL"
	if durable {
		level = "EXTRA"
	}
	if _, err := s.db.Exec("PRAGMA synchronous = " + level); err != nil {
		return err
	}
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	err = work(tx)
	if err == nil {
		err = tx.Commit()
	}
	if err != nil {
		_ = tx.Rollback()                                   // a failed commit has done so
		_, _ = s.db.Exec("PRAGMA wal_checkpoint(TRUNCATE)") // give a full disk its room back
	}
	return err
}

// each scans the rows of a query into fields, and calls yield after each.
func (s *store) each(query string, args, fields []any, yield func() error) error {
	if s.db == nil {
		return errNotOpen
	}
	rows, err := s.db.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		if err := yield(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// errMismatch says that a content is not the one that its id names.
var errMismatch = errors.New("its copy is damaged")

// put stores a content that the store lacks.
func (s *store) put(tx *sql.Tx, name id, size int64, content io.Reader) error {
	h, buffer := newHash(size), make([]byte, min(size, partSize))
	for part, left := 0, size; part == 0 || left > 0; part++ {
		data := buffer[:min(left, partSize)]
		left -= int64(len(data))
		_, err := io.ReadFull(content, data)
		h.Write(data)
		if err != nil || left == 0 && id(h.Sum(nil)) != name {
			_, err := tx.Exec("DELETE FROM contents WHERE id = ?", name[:])
			return cmp.Or(err, errMismatch)
		}
		packed := scramble(name, part, compress(data))
		s.written += int64(len(packed))
		s.unsynced = true
		if _, err := tx.Exec("INSERT INTO contents VALUES (?, ?, ?)", name[:], part, packed); err != nil {
			return err
		}
	}
	return nil
}

func has(tx *sql.Tx, name id) (found bool, _ error) {
	err := tx.QueryRow("SELECT EXISTS (SELECT 1 FROM contents WHERE id = ?)", name[:]).Scan(&found)
	return found, err
}

// putBytes stores a content that is in memory, unless the store has it.
func (s *store) putBytes(tx *sql.Tx, content []byte) (id, error) {
	name := idOf(content)
	if found, err := has(tx, name); found || err != nil {
		return name, err
	}
	return name, s.put(tx, name, int64(len(content)), bytes.NewReader(content))
}

// get writes a stored content to w, and reports whether there is one.
func (s *store) get(name id, w io.Writer) (found bool, err error) {
	var part int
	var packed []byte
	err = s.each("SELECT part, data FROM contents WHERE id = ? ORDER BY part", []any{name[:]}, []any{&part, &packed}, func() error {
		found = true
		data, err := expand(scramble(name, part, packed))
		if err != nil {
			return errMismatch
		}
		_, err = w.Write(data)
		return err
	})
	return found, err
}

// startRun stores a whole state. The run goes on until its lock is closed.
func (s *store) startRun(present state) (run int64, lock *flock.Flock, err error) {
	if err := os.MkdirAll(filepath.Join(s.dir, "runs"), 0o700); err != nil {
		return 0, nil, err
	}
	err = s.write(false, func(tx *sql.Tx) error {
		var names []byte
		for _, page := range present.pages() {
			name, err := s.putBytes(tx, page)
			if err != nil {
				return err
			}
			names = append(names, name[:]...)
		}
		return tx.QueryRow("INSERT INTO runs (pages) VALUES (?) RETURNING id", names).Scan(&run)
	})
	if err != nil {
		return 0, nil, err
	}
	s.unsynced = true
	lock = s.runLock(run)
	return run, lock, lock.Lock()
}

func (s *store) runLock(run int64) *flock.Flock {
	return flock.New(filepath.Join(s.dir, "runs", strconv.FormatInt(run, 10)))
}

// running reports whether a run may still go on, in this process or another.
func (s *store) running(run int64) bool {
	lock := s.runLock(run)
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// addDelta stores the versions that have changed in a run.
func (s *store) addDelta(run int64, versions map[string]Version) (delta int64, _ error) {
	var list []byte
	for path, v := range versions {
		list = appendItem(list, path, v)
	}
	s.unsynced = true
	err := s.write(false, func(tx *sql.Tx) error {
		return tx.QueryRow("INSERT INTO deltas (run, versions) VALUES (?, ?) RETURNING id", run, compress(list)).Scan(&delta)
	})
	return delta, err
}

// replay gives yield the versions of a run in order, each with its delta. Those of
// the first pages have the delta 0. It returns the ids of those pages.
func (s *store) replay(run int64, yield func(delta int64, path string, v Version)) (pages []id, _ error) {
	var names, packed []byte
	if err := s.each("SELECT pages FROM runs WHERE id = ?", []any{run}, []any{&names}, func() error { return nil }); err != nil {
		return nil, err
	}
	if len(names) == 0 || len(names)%len(id{}) != 0 {
		return nil, errMalformed
	}
	var delta int64
	each := func(path string, v Version) { yield(delta, path, v) }
	for name := range slices.Chunk(names, len(id{})) {
		var page bytes.Buffer
		_, err := s.get(id(name), &page)
		if err == nil && idOf(page.Bytes()) != id(name) {
			err = errMalformed
		}
		if err := cmp.Or(err, decodeItems(page.Bytes(), each)); err != nil {
			return nil, err
		}
		pages = append(pages, id(name))
	}
	return pages, s.each("SELECT id, versions FROM deltas WHERE run = ? ORDER BY id", []any{run}, []any{&delta, &packed}, func() error {
		list, err := expand(packed)
		return cmp.Or(err, decodeItems(list, each))
	})
}

// stateAt returns a run's state after a delta.
func (s *store) stateAt(run, through int64) (state, error) {
	then := state{}
	_, err := s.replay(run, func(delta int64, path string, v Version) {
		if delta <= through {
			then.set(path, v)
		}
	})
	return then, err
}

// lastState returns the state of the latest run, or nil. It spares a new one the reading of most files.
func (s *store) lastState() state {
	var run int64
	if s.db == nil || s.db.QueryRow("SELECT max(id) FROM runs").Scan(&run) != nil {
		return nil
	}
	last, err := s.stateAt(run, math.MaxInt64)
	if err != nil {
		return nil
	}
	return last
}
