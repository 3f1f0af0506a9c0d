package sqlite

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestEachMigrationIsTakenOnceAndAllOrNone(t *testing.T) {
	const create, insert = "CREATE TABLE t (n INTEGER);", "INSERT INTO t VALUES (1)"
	for _, wal := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "new #1", "test.db")
		// rows opens the file, and says how many rows it has, or why it cannot.
		rows := func(migrations ...string) (count string) {
			db, err := File{Path: path, Migrations: migrations, WAL: wal}.Open(t.Context())
			if err != nil {
				return Advise(err).Error()
			}
			defer db.Close()
			if err := db.QueryRow("SELECT count(*) FROM t").Scan(&count); err != nil {
				return err.Error()
			}
			return count
		}
		want := func(got, want string) {
			if t.Helper(); !strings.HasPrefix(got, want) {
				t.Errorf("with WAL %t: got %q, want %q", wal, got, want)
			}
		}
		var openers sync.WaitGroup
		for range 4 {
			openers.Go(func() { want(rows(create, insert), "1") })
		}
		openers.Wait()
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("the file is %v, %v", info, err)
		}
		want(rows(create, insert, insert, "nonsense"), "SQL logic error")
		want(rows(create, insert), "1")
		want(rows(create, insert, insert), "2")
		want(rows(create, insert), "it has format 3, and this version of Bridle knows only up to 2: upgrade Bridle")

		db, err := File{Path: path}.Connect()
		if err == nil {
			_, err = db.Exec("PRAGMA user_version = -1")
			db.Close()
		}
		want(fmt.Sprint(err), "<nil>")
		want(rows(create), "its format is malformed (-1); restore it from a backup")
	}
}

func TestAFileOnANetworkDiskHasNoLog(t *testing.T) {
	for _, disks := range [][]string{{"NFS", ""}, {"", "NFS", ""}} {
		f := File{Path: filepath.Join(t.TempDir(), "test.db"), Migrations: []string{"CREATE TABLE t (n INTEGER)"}, WAL: true}
		want := "wal"
		for i, disk := range disks {
			if disk != "" {
				want = "delete"
			}
			db, err := f.open(t.Context(), func(string) string { return disk })
			if err != nil {
				t.Fatal(err)
			}
			var mode string
			var rows int
			_, err = db.Exec("INSERT INTO t VALUES (1)")
			err = errors.Join(err, f.MarkErased(), f.Scrub(t.Context()),
				db.QueryRow("SELECT journal_mode, (SELECT count(*) FROM t) FROM pragma_journal_mode").Scan(&mode, &rows), db.Close())
			if err != nil || mode != want || rows != i+1 {
				t.Errorf("after %q: the mode is %s, with %d rows: %v", disks[:i+1], mode, rows, err)
			}
		}
	}
}
