// Package sqlite holds what the stores on SQLite share: how a file is opened and
// migrated, and what to tell a person when that fails. Start at [File.Open].
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver
)

// File is a database that must not lose what it has acknowledged, and that any
// number of processes may share.
type File struct {
	Path string
	// Migrations make the tables. The file's format, in its user_version, is the
	// number of them that it has had, so a released one never changes.
	Migrations []string
	// WAL chooses a write-ahead log, with which readers wait for no writer. On a network disk
	// the file gets none, since the log's index is memory that two machines cannot share.
	WAL bool
	// Pragmas, such as "secure_delete(ON)", hold for each connection.
	Pragmas []string
}

// Open makes the file if need be, for its owner alone, and brings its tables up
// to date. It refuses a newer format, and leaves such a file as it is.
func (f File) Open(ctx context.Context) (*sql.DB, error) { return f.open(ctx, NetworkDisk) }

func (f File) open(ctx context.Context, networkDisk func(dir string) string) (*sql.DB, error) {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return nil, err
	}
	if f.WAL {
		// SQLite does not wait when two processes switch a new file to WAL at once.
		opening := flock.New(f.Path + ".opening")
		if err := opening.Lock(); err != nil {
			return nil, err
		}
		defer opening.Close()
	}
	db, err := f.Connect()
	if err != nil {
		return nil, err
	}
	remote := f.WAL && networkDisk(filepath.Dir(f.Path)) != ""
	f.WAL = f.WAL && !remote
	err = f.migrate(ctx, db)
	if err == nil && remote {
		err = dropLog(ctx, db)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// dropLog folds in the log of a file that has one. Such a file never gets it back, since
// the disk's own machine sees it as local.
func dropLog(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, "PRAGMA journal_mode = DELETE")
	if err != nil && says(err, "locked") {
		return fmt.Errorf("its write-ahead log is unsafe on a network disk, and is in use (%w); end the other programs that have it open", err)
	}
	return err
}

// Connect returns another pool of connections to a file that has been opened.
func (f File) Connect() (*sql.DB, error) {
	// Without a log, a commit deletes a file, so the folder needs a sync too. With one, EXTRA costs no more than FULL.
	pragmas := slices.Concat([]string{"busy_timeout(30000)", "synchronous(EXTRA)", "fullfsync(1)"}, f.Pragmas)
	return Connect(f.Path, "_txlock=immediate&_pragma="+strings.Join(pragmas, "&_pragma="))
}

// Connect returns a pool with the driver's settings, given as a URL's query. It
// touches nothing yet.
func Connect(path, settings string) (*sql.DB, error) {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings}
	return sql.Open("sqlite", address.String())
}

// migrate takes all the steps that are due, or none. With none due it writes nothing.
func (f File) migrate(ctx context.Context, db *sql.DB) error {
	format, err := f.format(db.QueryRowContext(ctx, "PRAGMA user_version"))
	if err != nil || format == len(f.Migrations) {
		return err
	}
	if format == 0 {
		if err := f.prepare(ctx, db); err != nil {
			return err
		}
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it fails after a commit
	// Another process may have come first.
	format, err = f.format(tx.QueryRowContext(ctx, "PRAGMA user_version"))
	if err != nil {
		return err
	}
	for i := format; i < len(f.Migrations); i++ {
		if _, err := tx.ExecContext(ctx, fmt.Sprintf("%s; PRAGMA user_version = %d", f.Migrations[i], i+1)); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// prepare sets up a file that is still empty. The log inherits its mode.
func (f File) prepare(ctx context.Context, db *sql.DB) error {
	if err := os.Chmod(f.Path, 0o600); err != nil || !f.WAL {
		return err
	}
	_, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL")
	return err
}

func (f File) format(row *sql.Row) (format int, _ error) {
	switch err := row.Scan(&format); {
	case err != nil:
		return 0, err
	case format < 0:
		return 0, fmt.Errorf("its format is malformed (%d)", format)
	case format > len(f.Migrations):
		return 0, fmt.Errorf("it has format %d, and this version of Bridle knows only up to %d: upgrade Bridle", format, len(f.Migrations))
	}
	return format, nil
}

// Advise adds what to do to the errors that people meet.
func Advise(err error) error {
	switch {
	case Full(err):
		return fmt.Errorf("%w; free some disk space, then try again", err)
	case Damaged(err):
		return fmt.Errorf("%w; restore it from a backup, or move it away to start a new one", err)
	case says(err, "no locks available", "(3850)"): // SQLITE_IOERR_LOCK
		return fmt.Errorf("%w; the disk gives no file locks, as NFS without its lock service, so set BRIDLE_HOME to a folder on a local disk", err)
	case errors.Is(err, fs.ErrPermission) || says(err, "read-only", "readonly", "unable to open database"):
		return fmt.Errorf("%w; set BRIDLE_HOME to a folder that you can write to", err)
	}
	return err
}

// Full reports whether an error says that the disk has no room.
func Full(err error) bool {
	const noRoomForIndex = "(4874)" // SQLITE_IOERR_SHMSIZE, which a full disk gives as a file with a log is opened
	return says(err, "disk is full", "no space left", "quota exceeded", noRoomForIndex)
}

// Damaged reports whether an error says that the file is no sound database.
func Damaged(err error) bool { return says(err, "not a database", "malformed") }

// says goes by the text, since the error may be SQLite's or the system's.
func says(err error, phrases ...string) bool {
	text := strings.ToLower(err.Error())
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
