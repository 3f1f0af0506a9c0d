package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlite"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

// Never write a fixture anew: each stands for what users keep.
func fixture(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return data
}

// sqliteFixture returns a folder with a journal as its release left it.
func sqliteFixture(t *testing.T, name string) string {
	dir := t.TempDir()
	db, err := sqlite.Connect(filepath.Join(dir, "journal.db"), "")
	must(t, err)
	defer db.Close()
	_, err = db.Exec(string(fixture(t, name)))
	must(t, err)
	return dir
}

// formats load the same session from each fixture of one version.
func formats(version string) map[string]func(*testing.T) *Store {
	return map[string]func(*testing.T) *Store{
		"sqlite": func(t *testing.T) *Store { return open(t, sqliteFixture(t, "sqlite-"+version+".sql")) },
		"postgres": func(t *testing.T) *Store {
			db := pgtest.New(t)
			execute(t, db, string(fixture(t, "postgres-"+version+".sql")))
			return openPostgres(t, db.DB, 0)
		},
		"export": func(t *testing.T) *Store {
			s := open(t, t.TempDir())
			_, err := imported(t, s, fixture(t, "export-"+version+".jsonl"))
			must(t, err)
			return s
		},
	}
}

// These fixtures hold one session, with a blob.
func TestEachFormatOfVersionTwoIsReadWhole(t *testing.T) {
	for name, load := range formats("v2") {
		t.Run(name, func(t *testing.T) {
			const id = "rlbvzow6evzt"
			s := load(t)
			wantBlob(t, s, id, picture)
			if got := exported(t, s, id); !bytes.Equal(got, fixture(t, "export-v2.jsonl")) {
				t.Errorf("the session has become\n%s", got)
			}
		})
	}
}

// These fixtures hold one session, with a sub-agent and a rating.
func TestEachFormatOfVersionOneIsReadWhole(t *testing.T) {
	for name, load := range formats("v1") {
		t.Run(name, func(t *testing.T) {
			const id = "5ewbmhzxrvxe"
			s := load(t)
			if got := exported(t, s, id); !bytes.Equal(got, fixture(t, "export-v1.jsonl")) {
				t.Errorf("the session has become\n%s", got)
			}
			if found, err := s.Sessions(t.Context(), Filter{Workspace: "/app"}); len(found) != 1 || found[0].ID != id || found[0].Title != "a <b> & \ufffd é" {
				t.Errorf("the list is %+v, %v", found, err)
			}
			l, err := s.Resume(t.Context(), id, deaf)
			must(t, err)
			defer l.Close()
			must(t, l.Sync(event.Notice{}, showing(picture)))
			wantBlob(t, s, id, picture)
		})
	}
}
