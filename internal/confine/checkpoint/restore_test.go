//go:build unix

package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/internal/workspace/tree"
)

// large makes a file that is over the limit, and takes no room.
var large = fmt.Sprintf("dd if=/dev/null of=large bs=1 seek=%d 2> /dev/null\n", maxFile+1)

func TestRoundTrips(t *testing.T) {
	for name, scripts := range map[string][2]string{
		"modes through hard links": {"echo a > a; echo b > b; chmod 600 b", "ln -f a b; chmod 755 b"},
		"a shut folder":            {"mkdir -p d/e; echo a > d/e/a", "echo b >> d/e/a; echo c > d/c; chmod 0 d/e d"},
		"a read-only folder":       {"mkdir d; echo a > d/a; chmod 555 d", "chmod 755 d; mv d e; chmod 500 e"},
		"a shut file":              {"echo a > a", "echo b >> a; chmod 0 a"},
		"a large file's rename":    {large, "mkdir d; mv large d/moved"},
		"a large file's mode":      {large, "chmod 600 large"},
		"a new large file":         {"", large},
		"a folder's link":          {"mkdir d e; echo a > d/a; echo other > e/a", "rm -r d; ln -s e d"},
		"a file made ignored":      {"mkdir d; echo a > d/a" + commit, "echo d > .gitignore; echo b > d/a"},
	} {
		t.Run(name, func(t *testing.T) { newWorld(t, scripts[0]).roundTrip(scripts[1]) })
	}
}

func TestALargeFileIsExposedAndNamed(t *testing.T) {
	w := newWorld(t, large+"echo a > a")
	check(t, w.Checkpoint(t.Context(), nil))
	equal(t, "exposed", fmt.Sprint(w.Exposed(t.Context(), []string{w.root}, nil)), "[large]")
	w.call("rm large a")
	w.undo("{large no checkpoint covers it}")
	equal(t, "the small file", w.sh("cat a"), "a")
}

func TestAStoreInTheWorkspaceIsExposed(t *testing.T) {
	w := newWorld(t, "echo a > a")
	w.places.Checkpoints = w.root + "/data/checkpoints"
	w.restart()
	check(t, w.Checkpoint(t.Context(), nil))
	equal(t, "exposed", fmt.Sprint(w.Exposed(t.Context(), nil, []string{w.root})), "[data/checkpoints]")
}

func TestALargeIgnoredFolderIsLeftWhole(t *testing.T) {
	w := newWorld(t, "mkdir data small; printf 'data\nsmall\n' > .gitignore; echo s > small/s; echo t > data/tracked"+commit+
		"git add -f data/tracked; git commit -qm more; cd data; seq 1001 | xargs touch")
	w.call("echo x > data/tracked; rm -r small")
	w.undo("")
	equal(t, "a tracked file, and one in a small folder", w.sh("cat data/tracked small/s"), "t\ns")
	equal(t, "exposed", len(w.Exposed(t.Context(), []string{w.root + "/data"}, nil)), 1001)

	w.roundTrip("mv data elsewhere")

	w.call("rm data/1; touch data/new")
	w.undo("{data/ it is an ignored folder that is too large for a checkpoint}")
	w.sh("test -e data/new")
}

func TestPuttingBackAFolderLosesNoFileThatWasMovedIntoIt(t *testing.T) {
	w := newWorld(t, "echo a > refused; echo b > b")
	before := w.files()
	window := w.made("rm refused; mkdir refused; mv b refused/moved")
	_, err := window.PutBack(t.Context(), []string{"refused"})
	check(t, err)
	equal(t, "the files", w.files(), before)
}

func TestThePersonsFileComesBeforeOneInItsFoldersPlace(t *testing.T) {
	w := newWorld(t, "echo a > a")
	w.call("rm a; mkdir a")
	w.sh("echo mine > a/mine")
	w.call("mv a b")
	w.undo("{a a folder that is not empty stands in its place}")
	equal(t, "the file", w.sh("cat a/mine"), "mine")
}

func TestWhatIsKeptDoesNotFollowAnotherName(t *testing.T) {
	w := newWorld(t, "echo a > a")
	w.call("ln a b")
	kept := w.undo("").Kept
	equal(t, "the kept file", w.sh("echo later >> a; cat "+kept+"/b"), "a")
}

func TestAKilledRestoreIsClearedUp(t *testing.T) {
	w := newWorld(t, "mkdir d; echo a > d/a; chmod 555 d")
	before := w.files()
	w.call("echo b > d/a")
	w.noteRestoring(state{"d": w.t.present["d"]})
	w.sh("chmod 755 d; touch " + w.tempName() + " d/" + w.tempName())
	w.restart()
	w.recordPending()
	w.undo("")
	equal(t, "the files", w.files(), before)
}

func TestAnUndoThatWasKilledHalfwayCanBeRepeated(t *testing.T) {
	w := newWorld(t, large+"echo a > a; seq 3 > merged")
	w.call("mv large moved; rm a; mkdir a; printf '1\\n3\\n' > merged")
	w.sh("mv moved " + w.t.store.sessionDir(w.id) + "; rmdir a; printf '1\\n2\\nmine\\n' > merged")
	w.undo("{merged it has been changed since, and the changes do not merge}")
	equal(t, "the files", w.sh("echo * $(cat a merged)"), "a large merged a 1 2 mine")
}

func TestAnUndoThatTheJournalMissedCanBeRedone(t *testing.T) {
	w := newWorld(t, "echo a > a")
	w.call("echo b > a")
	w.undo("")
	again, err := w.Undo(t.Context(), Undo{Turn: 1, Known: map[int]int{1: 1}})
	check(t, err)
	w.redo(again)
	equal(t, "the file", w.sh("cat a"), "b")
}

func TestRestoringFollowsNoLink(t *testing.T) {
	w := newWorld(t, "mkdir d ../outside; echo a > d/a")
	w.call("rm d/a")
	w.sh("rmdir d; ln -s ../outside d")
	w.undo("{d/a a link stands in the place of its folder}")
	_, err := os.Lstat(filepath.Join(w.root, "../outside/a"))
	fails(t, err, "no such file")
}

// Root lists any folder, so this tells only as another user.
func TestWhatAShutFolderHeldIsNotTheCallsWork(t *testing.T) {
	w := newWorld(t, "mkdir -p d/e; echo old > d/e/a; touch -t 200001010000 d/e/a; chmod 0 d/e d")
	w.call("chmod 755 d d/e")
	w.undo("")
	equal(t, "the file", w.sh("chmod 755 d d/e; cat d/e/a"), "old")
}

// A scan can run in the middle of a command, for another session or in the background.
func TestAFileThatGoesBetweenItsStatusAndItsReadingStaysCovered(t *testing.T) {
	w := newWorld(t, "echo mine > a")
	check(t, w.Checkpoint(t.Context(), nil))
	w.sh("rm a")
	check(t, w.with(t.Context(), func() error {
		v := w.t.present["a"]
		v.Settled = false
		w.t.present["a"] = v
		w.t.waiting["a"] = tree.Entry{Stat: tree.Stat{Mode: v.Mode, Size: v.Size, Modified: v.Modified, Changed: v.Changed, Inode: v.Inode}}
		next, _, err := w.t.versions(t.Context(), nil)
		if now, differs := next["a"]; differs && !now.Covered() {
			t.Error("the file has lost its cover")
		}
		return err
	}))
}
