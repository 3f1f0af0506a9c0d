//go:build unix

package main

import (
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/pgtest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// TestMain puts bridle on the PATH.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"bridle": main}) }

// sharedCache returns a folder that outlasts the tests, so that what they
// compile is compiled once.
func sharedCache(t testing.TB, name string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return t.TempDir()
	}
	return filepath.Join(cache, "bridle-test", name)
}

// userEnv is the environment of a user with no recipe, no sessions and no key.
func userEnv(t testing.TB, home string) []string {
	// Guests that the tests of other packages have compiled need no compiling here.
	cache, compiled := sharedCache(t, "cli"), sharedCache(t, "wasm")
	_ = errors.Join(os.MkdirAll(filepath.Join(cache, "bridle"), 0o700), os.MkdirAll(compiled, 0o700), os.Symlink(compiled, filepath.Join(cache, "bridle", "wasm")))
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "XDG_CACHE_HOME=" + cache, "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}
}

func TestScripts(t *testing.T) {
	testenv.Need(t, "sh")
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, userEnv(t, t.TempDir())...)
			env.Values["test"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "sql": editJournal, "session": lastSession,
			"postgres": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], pgtest.New(ts.Value("test").(testing.TB)).URL)
			},
			"serve": func(ts *testscript.TestScript, _ bool, args []string) { serve(t, ts, args[0]) },
		},
	})
}

// exits STATUS COMMAND… is exec for a command that must exit with STATUS.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// serve FILE starts a model server, with the replies that FILE holds in JSON.
func serve(t *testing.T, ts *testscript.TestScript, file string) {
	var replies []modeltest.Reply
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(file)), &replies))
	ts.Setenv("OPENAI_BASE_URL", modeltest.Start(t, replies...).URL)
}

// sql STATEMENT changes the journal behind Bridle's back.
func editJournal(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sql.Open("sqlite", filepath.Join(ts.Getenv("HOME"), ".local/share/bridle/journal/journal.db"))
	ts.Check(err)
	defer db.Close()
	_, err = db.Exec(args[0])
	ts.Check(err)
}

// session NAME sets NAME to the ID of the latest session, and NAME_START to its start.
func lastSession(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("bridle", "sessions", "--json"))
	var latest struct{ ID string }
	ts.Check(json.NewDecoder(strings.NewReader(ts.ReadFile("stdout"))).Decode(&latest))
	ts.Setenv(args[0], latest.ID)
	ts.Setenv(args[0]+"_START", latest.ID[:6])
}
