//go:build unix

package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

// The fixture is a dump of what format 1 and request encoding 1 wrote: one whole
// turn, and one that died in a shell call. Its workspace is /usr, which every
// machine has. Never write it anew: it stands for the journals that users keep.
func TestAJournalOfFormat1(t *testing.T) {
	u, home := newUser(t), t.TempDir()
	server := modeltest.Start(t, modeltest.Reply{Text: "Still here."})
	u.env = append(u.env, "BRIDLE_HOME="+home, "OPENAI_BASE_URL="+server.URL)
	ht.ShareCompiled(t, home)
	dump, err := os.ReadFile("testdata/journal-v1.sql")
	u.check(err)
	u.check(os.Mkdir(filepath.Join(home, "journal"), 0o700))
	u.check(os.WriteFile(filepath.Join(home, "harness.toml"), []byte("context.instructions = false"), 0o600))
	db, err := sql.Open("sqlite", filepath.Join(home, "journal", "journal.db"))
	u.check(err)
	defer db.Close()
	_, err = db.Exec(string(dump))
	u.check(err)

	u.sh(0, "bridle -C /usr sessions", "yy6k25o2rgrz", "Plan the work")
	u.sh(0, "bridle -C /usr log last", "[ ] Greet", "denied by rule write(*.lock)", "Café.")
	u.sh(0, "bridle -C /usr replay last --verify",
		"26 events", "3 requests", "e3f35d18d9587f9b405ac1517441e9b4a3354015e4a7917ba932b781a392d38a")

	u.sh(2, "bridle -C /usr run --resume last again", "was at http://127.0.0.1:18743/v1", "--send-to "+server.URL)
	u.sh(0, "bridle -C /usr run --send-to $OPENAI_BASE_URL --resume last again", "outcome unknown", "Still here.",
		"no network for commands", "--accept-changes")
	u.sh(0, "bridle -C /usr run --resume last /permissions", "write(*.lock)")
	for _, earlier := range []string{"Plan the work", "[ ] Greet", "Outcome unknown"} {
		if !strings.Contains(string(server.Bodies()[0]), earlier) {
			t.Errorf("the resumed session did not send %q", earlier)
		}
	}
	u.sh(0, "bridle -C /usr replay last --verify", "4 requests")

	_, err = db.Exec("PRAGMA user_version = 1000")
	u.check(err)
	for _, command := range []string{"sessions", "replay last --verify", "run --model small hi"} {
		u.sh(1, "bridle "+command, "format 1000", "upgrade Bridle")
	}
}
