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

// The fixtures hold one session, with a sub-agent and a rating, in each format.
// Never write them anew: they stand for what users keep.
func TestEachFormatOfVersionOneIsReadWhole(t *testing.T) {
	fixture := func(t *testing.T, name string) []byte {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		must(t, err)
		return data
	}
	for name, load := range map[string]func(*testing.T) *Store{
		"sqlite": func(t *testing.T) *Store {
			dir := t.TempDir()
			db, err := sqlite.Connect(filepath.Join(dir, "journal.db"), "")
			must(t, err)
			defer db.Close()
			_, err = db.Exec(string(fixture(t, "sqlite-v1.sql")))
			must(t, err)
			return open(t, dir)
		},
		"postgres": func(t *testing.T) *Store {
			db := pgtest.New(t)
			execute(t, db, string(fixture(t, "postgres-v1.sql")))
			return openPostgres(t, db.DB, 0)
		},
		"export": func(t *testing.T) *Store {
			s := open(t, t.TempDir())
			_, err := imported(t, s, fixture(t, "export-v1.jsonl"))
			must(t, err)
			return s
		},
	} {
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
			must(t, l.Sync(event.Notice{}))
		})
	}
}
