package sqlite

import (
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
