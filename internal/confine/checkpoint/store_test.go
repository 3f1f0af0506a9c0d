//go:build unix

package checkpoint

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

func (w *world) pragma(setting string) {
	w.test.Helper()
	_, err := w.t.store.db.Exec("PRAGMA " + setting)
	check(w.test, err)
}

func TestAFullDisk(t *testing.T) {
	w := newWorld(t, "echo a > a; echo b > b"+commit+"echo dirty > a")
	check(t, w.Checkpoint(t.Context(), nil))
	w.pragma("max_page_count = 1")
	w.sh("head -c 100000 /dev/urandom > random")
	fails(t, w.Checkpoint(t.Context(), nil), "no checkpoint can be made", "free some disk space")

	before := w.files()
	window, err := w.Open(t.Context(), Call{Opaque: true}, true)
	fails(t, err, "no checkpoint can be made")
	w.sh("echo refused | tee a b new")
	check(t, window.Close(t.Context()))
	equal(t, "changes", len(window.Changes()), 3)
	_, err = window.PutBack(t.Context(), []string{"a", "b", "new"})
	check(t, err)
	w.record(window)
	equal(t, "the files", w.files(), before)

	w.pragma("max_page_count = 1000000")
	w.roundTrip("rm random a b")
}

func TestSessionsInOneWorkspace(t *testing.T) {
	for _, processes := range []int{1, 2} {
		t.Run(fmt.Sprint(processes, " processes"), func(t *testing.T) {
			w := newWorld(t, "seq 9 > both"+commit)
			pool := w.pool
			if processes == 2 {
				pool = nil
			}
			other := w.beside(pool, "other")
			w.call("echo a > a; (echo first; cat both) > new; mv new both")
			other.call("echo b > b; echo last >> both")
			w.collectNow(time.Time{}, maxSteps)
			w.undo("")
			equal(t, "after one undo", w.sh("echo * $(cat both)"), "b both 1 2 3 4 5 6 7 8 9 last")
			other.undo("")
			equal(t, "after both", w.sh("git status -s"), "")
		})
	}
}

func TestAChangeDuringTwoSessionsCallsIsUnclear(t *testing.T) {
	w := newWorld(t, "")
	other := w.beside(w.pool, "other")
	other.begin()
	w.call("echo a > a")
	done, err := w.Undo(t.Context(), Undo{Turn: 1})
	check(t, err)
	equal(t, "the unclear files, and the file", fmt.Sprint(done.Unclear, w.sh("cat a")), "[a]a")
}

func TestStepsExpire(t *testing.T) {
	w := newWorld(t, "echo first > a")
	w.call("echo second > a")
	w.number++
	w.call("echo third > a")
	w.collectNow(time.Time{}, maxSteps)
	equal(t, "the first content is kept", w.stores("first\n"), true)

	w.collectNow(time.Time{}, 1)
	equal(t, "the first content is kept with no room", w.stores("first\n"), false)
	_, err := w.Undo(t.Context(), Undo{Turn: 1})
	equal(t, "an undo of both turns", err, ErrMissing)
	undo := w.undo("")
	equal(t, "the file", w.sh("cat a"), "second")

	w.collectNow(time.Now().Add(time.Hour), maxSteps)
	_, err = w.Redo(t.Context(), undo.Step, undo.Kept)
	equal(t, "an old redo", err, ErrMissing)
	equal(t, "files with the third content", len(testenv.FilesWith(t, w.t.store.sessionDir(""), "third")), 0)
	w.number++
	w.roundTrip("rm a")
}

func TestStoresExpireUnlessInUse(t *testing.T) {
	w := newWorld(t, "echo a > a")
	w.call("echo b > a")
	dropOldStores(w.places, 0)
	equal(t, "a store in use is kept", w.Stored(), true)
	w.restart()
	dropOldStores(w.places, maxStores)
	equal(t, "a new store is kept", w.Stored(), true)
	dropOldStores(w.places, 0)
	equal(t, "a store with no room is kept", w.Stored(), false)

	w.call("echo c > a")
	w.restart()
	old := time.Now().Add(-maxAge - time.Hour)
	check(t, errors.Join(os.Chtimes(w.t.store.file().Path, old, old), os.Chtimes(filepath.Join(w.t.store.dir, "runs"), old, old)))
	dropOldStores(w.places, maxStores)
	equal(t, "an old store is kept", w.Stored(), false)
}

func TestEraseLeavesNoTraceAndSparesOthers(t *testing.T) {
	const secret = "kq7Zp2xW9v"
	stored := string(scramble(idOf([]byte(secret+"\n")), 0, compress([]byte(secret+"\n"))))
	w := newWorld(t, "echo a > a")
	other := w.beside(nil, "other")
	w.call("echo " + secret + " > " + secret)
	w.undo("")
	w.restart()
	other.call("echo b > a")
	traces := func(text string) bool { return len(testenv.FilesWith(t, w.places.Checkpoints, text)) > 0 }
	equal(t, "traces at first", [2]bool{traces(secret), traces(stored)}, [2]bool{true, true})

	check(t, Erase(t.Context(), w.places, "s"))
	equal(t, "traces afterwards", traces(secret) || traces(stored), false)
	other.undo("")
	equal(t, "the other session's undo", w.sh("cat a"), "a")

	other.restart()
	check(t, Erase(t.Context(), w.places, "other"))
	equal(t, "files left", w.sh("find "+w.places.Checkpoints+" -type f ! -name '*.lock'"), "")
}

// The fixture holds a workspace and its store, from a session that was killed in its third
// turn. It is never made again: a new format gets a new fixture.
func TestAStoreOfVersion1(t *testing.T) {
	fixture, err := filepath.Abs("testdata/store-v1.tar.gz")
	check(t, err)
	w := newWorld(t, "cd ..; tar -xpzf '"+fixture+"'")
	const view = "echo $(git fsck --no-dangling; git branch --format='%(refname:short)'; git status -s; cat a link; find . -path ./.git -prune -o -type f -perm -100 -print)"
	equal(t, "at first", w.sh(view), `main M a M link D run ?? d/ ?? killed killed b`)
	files, err := w.Diff(t.Context(), 2, nil)
	check(t, err)
	var listed []string
	for _, f := range files {
		listed = append(listed, fmt.Sprintf("%s %s %t %t", f.Kind, f.Path, f.Hidden, f.Unclear))
	}
	equal(t, "the later turns", fmt.Sprint(listed), "[modified a false true renamed d/run false false created killed false true modified link true false]")
	w.recordPending()
	w.undo("")
	equal(t, "after the undo", w.sh(view), "main side M a dirty dirty ./run")
}

func TestANewerStoreIsRefused(t *testing.T) {
	w := newWorld(t, "echo a > a")
	w.call("echo b > a")
	w.pragma(fmt.Sprint("user_version = ", len(migrations)+1))
	w.restart()
	fails(t, w.Checkpoint(t.Context(), nil), "upgrade Bridle")
	_, err := w.Undo(t.Context(), Undo{Turn: 1})
	fails(t, err, "upgrade Bridle")
	equal(t, "the file", w.sh("cat a"), "b")
}

func TestTheStoreIsNotClosedUnderWorkInHand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracked := &tracker{busy: make(chan struct{}, 1), store: store{dir: filepath.Join(t.TempDir(), "store")}}
		closed := make(chan error, 1)
		check(t, tracked.with(t.Context(), func() error {
			go func() { closed <- tracked.close() }()
			synctest.Wait()
			return tracked.store.write(false, func(*sql.Tx) error { return nil })
		}))
		check(t, <-closed)
	})
}
