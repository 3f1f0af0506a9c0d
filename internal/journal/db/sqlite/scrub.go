package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// markSuffix follows the database's name in that of an empty file, which says that a scrub is due.
	markSuffix = ".erased-"
	// lockSuffix names the file that is locked for as long as a scrub lasts.
	lockSuffix = ".scrubbing"
)

// MarkErased says that the file needs a [File.Scrub], in a way that outlasts this
// process. Call it inside the transaction that erases: a scrub that finds the mark
// then has to wait for that transaction.
func (f File) MarkErased() error {
	mark, err := os.CreateTemp(filepath.Dir(f.Path), filepath.Base(f.Path)+markSuffix)
	if err != nil {
		return err
	}
	return mark.Close()
}

func (f File) marks() (paths []string, _ error) {
	dir, name := filepath.Split(f.Path)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+markSuffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// Scrub leaves no trace of erased rows in the file or its log. It does nothing
// unless the file has been marked, and it can be repeated after a failure.
//
// It rewrites the whole file, and writers wait for that. Less will not do:
// secure_delete zeroes a row, but not the copies that SQLite left behind when it
// moved that row between pages.
func (f File) Scrub(ctx context.Context) error {
	marks, err := f.marks()
	if err != nil || len(marks) == 0 {
		return err
	}
	lock := flock.New(f.Path + lockSuffix)
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	marks, err = f.marks() // another process may have done the work meanwhile
	if err != nil || len(marks) == 0 {
		return err
	}
	if err := f.rewrite(ctx); err != nil {
		return fmt.Errorf("%s still holds traces of what was erased: %w", f.Path, Advise(err))
	}
	for _, mark := range marks {
		err = errors.Join(err, os.Remove(mark))
	}
	return err
}

func (f File) rewrite(ctx context.Context) error {
	db, err := f.Connect()
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.ExecContext(ctx, "VACUUM")
	// Even after a failure: the log has the zeroed pages, and may be what filled the disk.
	if emptying := emptyLog(ctx, conn); err == nil {
		return emptying
	}
	return err
}

// emptyLog moves the write-ahead log into the file, which needs a moment at which
// nobody reads from it. Each try is short, since it holds up the writers.
func emptyLog(ctx context.Context, conn *sql.Conn) error {
	const patience, pause = 15 * time.Second, 50 * time.Millisecond
	if _, err := conn.ExecContext(ctx, "PRAGMA busy_timeout = 250"); err != nil {
		return err
	}
	for began := time.Now(); time.Since(began) < patience; time.Sleep(pause) {
		var busy bool
		err := conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, new(int), new(int))
		if err != nil || !busy {
			return err
		}
	}
	return errors.New("another program keeps reading it, such as a backup or an open sqlite3 shell")
}

// Outwait runs a statement or a transaction. If that gave up waiting for the
// file, Outwait waits for the end of any scrub, however long, and runs it again.
func (f File) Outwait(try func() error) error {
	err := try()
	if err == nil || !says(err, "database is locked") {
		return err
	}
	lock := flock.New(f.Path + lockSuffix)
	if lock.RLock() != nil {
		return err
	}
	defer lock.Close()
	return try()
}
