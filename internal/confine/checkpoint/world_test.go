//go:build unix

package checkpoint

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace/tree"
)

// world is one session in a workspace.
type world struct {
	*Session
	test   *testing.T
	root   string
	places dirs.Dirs
	number int
}

// newWorld has a script fill the workspace.
func newWorld(t *testing.T, script string) *world {
	t.Helper()
	t.Parallel()
	testenv.Need(t, "git")
	top, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	w := &world{test: t, root: filepath.Join(top, "work"), number: 1}
	w.places, err = dirs.Under(filepath.Join(top, "data"))
	check(t, err)
	check(t, os.Mkdir(w.root, 0o755))
	t.Cleanup(func() { w.sh("chmod -R u+rwx .") })
	w.sh(script)
	w.open(nil, "s")
	return w
}

// open gives the world a session. With no pool, that is as in another process.
func (w *world) open(pool *Pool, session string) {
	if pool == nil {
		pool = &Pool{Dirs: w.places, Trees: new(tree.Pool)}
	}
	s := pool.Open(w.root, session, true, func() int { return w.number })
	w.Session = s
	w.test.Cleanup(func() {
		if s.life.Err() == nil {
			check(w.test, s.Close())
		}
	})
}

// beside returns another session in the same workspace.
func (w *world) beside(pool *Pool, session string) *world {
	other := *w
	other.open(pool, session)
	return &other
}

// restart goes on in another process. Whatever window was open is left as by a crash.
func (w *world) restart() {
	w.test.Helper()
	check(w.test, w.Close())
	w.open(nil, w.id)
}

// sh runs a script in the workspace, and returns what it printed.
func (w *world) sh(script string) string {
	w.test.Helper()
	c := exec.Command("sh", "-ec", "umask 022\n"+script)
	c.Dir = w.root
	c.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(w.root), "LC_ALL=C",
		"GIT_AUTHOR_NAME=n", "GIT_AUTHOR_EMAIL=n@example.com", "GIT_COMMITTER_NAME=n", "GIT_COMMITTER_EMAIL=n@example.com",
	}
	out, err := c.CombinedOutput()
	if err != nil {
		w.test.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit is the end of a script that makes a repository.
const commit = "\ngit init -qb main; git add -A; git commit -qm first\n"

func (w *world) begin() *Window {
	w.test.Helper()
	check(w.test, w.Checkpoint(w.test.Context(), nil))
	window, err := w.Open(w.test.Context(), Call{Opaque: true}, true)
	check(w.test, err)
	return window
}

// made runs a script as a call, and returns its closed window.
func (w *world) made(script string) *Window {
	w.test.Helper()
	window := w.begin()
	w.sh(script)
	check(w.test, window.Close(w.test.Context()))
	return window
}

func (w *world) record(window *Window) {
	w.test.Helper()
	check(w.test, window.Record(w.test.Context(), func(string) bool { return false }))
}

// call runs a script as a call, all of whose changes stay.
func (w *world) call(script string) {
	w.test.Helper()
	w.record(w.made(script))
}

func (w *world) recordPending() {
	w.test.Helper()
	pending, err := w.Pending(w.test.Context(), "")
	check(w.test, err)
	for _, window := range pending {
		w.record(window)
	}
}

// undo takes back the world's turn, which must leave just the paths and reasons that left spells.
func (w *world) undo(left string) Undone {
	w.test.Helper()
	done, err := w.Undo(w.test.Context(), Undo{Turn: w.number, Unclear: true})
	check(w.test, err)
	equal(w.test, "what was left", strings.Trim(fmt.Sprint(done.Left), "[]"), left)
	return done
}

func (w *world) redo(undo Undone) {
	w.test.Helper()
	done, err := w.Redo(w.test.Context(), undo.Step, undo.Kept)
	check(w.test, err)
	equal(w.test, "what the redo left", fmt.Sprint(done.Left), "[]")
}

// files lists all but git's files. A large one is given by its size, and one that may not be read by its mode.
func (w *world) files() string {
	w.test.Helper()
	var list strings.Builder
	check(w.test, filepath.Walk(w.root, func(path string, info fs.FileInfo, _ error) error {
		if info.IsDir() && info.Name() == ".git" {
			return fs.SkipDir
		}
		fmt.Fprint(&list, path[len(w.root):], " ", info.Mode(), " ")
		target, _ := os.Readlink(path)
		if info.Mode().IsRegular() && info.Size() < maxFile {
			content, _ := os.ReadFile(path)
			fmt.Fprintf(&list, "%.40q %s", content, idOf(content))
		} else if info.Mode().IsRegular() {
			fmt.Fprint(&list, info.Size())
		}
		fmt.Fprintln(&list, target)
		return nil
	}))
	return list.String()
}

// roundTrip checks that an undo takes a script back, that a redo repeats it, and that it can then be undone again.
func (w *world) roundTrip(script string) {
	w.test.Helper()
	before := w.files()
	w.call(script)
	after := w.files()
	undo := w.undo("")
	equal(w.test, "after the undo", w.files(), before)
	w.redo(undo)
	equal(w.test, "after the redo", w.files(), after)
	w.undo("")
	equal(w.test, "after the second undo", w.files(), before)
}

// collectNow lets the steps expire that lie outside the limits.
func (w *world) collectNow(oldest time.Time, room int64) {
	w.test.Helper()
	s := store{dir: w.t.store.dir}
	check(w.test, s.open(w.test.Context()))
	defer s.close()
	check(w.test, s.dropSteps(oldest, room))
	check(w.test, s.collect(w.test.Context(), true))
}

// stores reports whether the store has its own copy of a content.
func (w *world) stores(content string) bool {
	w.test.Helper()
	s := store{dir: w.t.store.dir}
	check(w.test, s.open(w.test.Context()))
	defer s.close()
	found, err := s.get(idOf([]byte(content)), io.Discard)
	check(w.test, err)
	return found
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n%v\nwant:\n%v", what, got, want)
	}
}

func fails(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}
