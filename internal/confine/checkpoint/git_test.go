//go:build unix

package checkpoint

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

const prune = "git reflog expire --expire=now --all; git gc -q --prune=now\n"

func TestACleanFileNeedsNoCopy(t *testing.T) {
	for name, packing := range map[string]string{"loose": "", "packed": "git gc -q\n"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "echo clean > clean; echo old > dirty"+commit+packing+"echo dirty > dirty")
			check(t, w.Checkpoint(t.Context(), nil))
			equal(t, "copies of the clean and the dirty file", [2]bool{w.stores("clean\n"), w.stores("dirty\n")}, [2]bool{false, true})
			w.sh("rm -rf .git")
			check(t, w.Checkpoint(t.Context(), nil))
			w.collectNow(time.Time{}, maxSteps)
			w.roundTrip("rm clean dirty")
		})
	}
}

func TestAStoreOnAnotherFileSystem(t *testing.T) {
	w := newWorld(t, "head -c 400000 /dev/urandom > random; echo a > a"+commit+"git gc -q")
	other, err := os.MkdirTemp("/dev/shm", "bridle-test-") //nolint:usetesting // it must lie on another file system
	if err != nil {
		t.Skip("there is no /dev/shm")
	}
	t.Cleanup(func() { check(t, os.RemoveAll(other)) })
	w.places.Checkpoints = other
	w.restart()
	w.roundTrip("rm -rf .git random; echo b >> a; ln -s a link")
	equal(t, "git's view", w.sh("git fsck; git status -s"), "")
}

func TestFilteredFilesComeBackWithTheirVeryBytes(t *testing.T) {
	w := newWorld(t, `git init -qb main
		git config core.autocrlf true
		git config filter.upper.clean 'touch ../ran; tr a-z A-Z'
		git config filter.lfs.clean 'cat > /dev/null; echo version https://git-lfs.github.com/spec/v1'
		printf '*.up filter=upper\n*.bin filter=lfs\n*.id ident\n' > .gitattributes
		printf 'one\r\ntwo\r\n' > crlf; printf 'one\r\ntwo\n' > mixed; echo lower > a.up; printf 'big\0' > a.bin; echo '$Id: x $' > a.id
		git add -A; git commit -qm first; rm ../ran`)
	w.roundTrip("rm crlf mixed a.*")
	w.sh("test ! -e ../ran")
}

func TestTheAgentsGCLosesNothing(t *testing.T) {
	w := newWorld(t, "echo a > a"+commit+"git checkout -qb side; echo b > b; git add b; git commit -qm side; git switch -q main; echo staged > a; git add a")
	const view = "git fsck --no-dangling; git show-ref; git show side:b :a"
	before := w.sh(view)
	w.call("git reset -q --hard; git branch -qD side; " + prune)
	w.restart()
	check(t, w.Checkpoint(t.Context(), nil))
	w.collectNow(time.Time{}, maxSteps)
	w.undo("")
	equal(t, "git's view", w.sh(view), before)
}

func TestWhatThePersonHasPrunedIsNamed(t *testing.T) {
	w := newWorld(t, "echo a > a"+commit+"git checkout -qb side; git commit -q --allow-empty -m side; git switch -q main; echo staged > a; git add a")
	commit, blob := w.sh("git rev-parse side"), w.sh("git rev-parse :a")
	w.call("git reset -q --hard; git branch -qD side")
	w.sh(prune)
	done, err := w.Undo(t.Context(), Undo{Turn: 1})
	check(t, err)
	for _, want := range []string{".git/index git has since pruned " + blob[:7], ".git/refs/heads/side git has since pruned " + commit[:7]} {
		equal(t, fmt.Sprint(want, " among ", done.Left), strings.Contains(fmt.Sprint(done.Left), want), true)
	}
	equal(t, "the notes", fmt.Sprint(done.Git), "[]")
	equal(t, "git's view, and the file", w.sh("git fsck --no-dangling; cat a"), "staged")
}

func TestAnOverwrittenObjectGivesNoWrongBytes(t *testing.T) {
	const overwrite = `for f in small random; do
		o=.git/objects/$(git rev-parse :$f | sed 's,..,&/,'); chmod u+w $o; echo junk > $o; echo changed > $f; done`
	w := newWorld(t, "echo small > small; head -c 400000 /dev/urandom > random"+commit)
	random := w.sh("git rev-parse :random")
	w.call(overwrite)
	// The small object was copied. The large one was only linked, so it is lost.
	w.undo(fmt.Sprintf("{.git/objects/%s/%s its copy is damaged} {random no checkpoint covers it}", random[:2], random[2:]))
	equal(t, "the files", w.sh("cat small random; git show :small"), "small\nchanged\nsmall")
}

func TestAHalfDeletedRepositoryComesBack(t *testing.T) {
	w := newWorld(t, "echo a > a"+commit+"git update-ref refs/remotes/origin/main HEAD; git gc -q; git update-ref refs/remotes/origin/loose HEAD")
	before := w.sh("git show-ref")
	w.begin()
	w.sh("touch .git/index.lock .git/packed-refs.lock; rm -rf .git/refs .git/packed-refs .git/objects")
	w.restart()
	w.recordPending()
	w.undo("")
	equal(t, "git's view", w.sh("git fsck; git show-ref; find .git -name '*.lock'"), before)
}

func TestALinkedWorktree(t *testing.T) {
	w := newWorld(t, "mkdir ../main; cd ../main; echo a > a"+commit+"git worktree add -qb work ../work; git worktree add -qb third ../third")
	const view = "git fsck --no-dangling; git rev-parse HEAD; git status -s"
	w.sh("echo staged > a; git add a")
	before := w.sh(view)
	w.call(`echo b > a; git commit -qa --amend -m amended
		cd ../main; echo theirs > a; git commit -qam theirs
		cd ../third; echo theirs > b; git add b; git commit -qm theirs; echo more > b; git add b`)
	const theirView = "for d in main third; do git -C ../$d log --format=%s; git -C ../$d status -s; done"
	theirs := w.sh(theirView)
	w.undo("")
	equal(t, "the worktree", w.sh(view), before)
	equal(t, "the others", w.sh(theirView), theirs)

	equal(t, "a deleted link to the repository", w.made("rm .git").Broken(t.Context()) != "", true)
}

func TestASubmodule(t *testing.T) {
	w := newWorld(t, "mkdir ../lib; (cd ../lib; echo a > a"+commit+"git commit -q --allow-empty -m second); echo b > b"+commit+
		"git -c protocol.file.allow=always submodule -q add ../lib deps/lib; git commit -qm lib; echo dirty >> deps/lib/a")
	const view = "git fsck --no-dangling; git status -s; cd deps/lib; git fsck --no-dangling; git rev-parse HEAD; git status -s"
	before := w.sh(view)
	for _, script := range []string{"git -C deps/lib reset -q --hard HEAD~; git add -A", "rm -rf deps .git/modules"} {
		w.roundTrip(script)
		equal(t, "git's view after "+script, w.sh(view), before)
	}
}

func TestAStashThatGitHasPackedIsUndone(t *testing.T) {
	w := newWorld(t, "echo a > a"+commit+"echo b > a")
	before := w.sh("git show-ref")
	w.roundTrip("git stash -q; git gc -q")
	equal(t, "git's view", w.sh("git fsck --no-dangling; git show-ref; git stash list"), before)
}

func TestAnIndexThatThePersonMadeAgainIsMerged(t *testing.T) {
	w := newWorld(t, "echo a > a"+commit)
	w.call("rm .git/index")
	w.sh("echo b > b; git add b")
	w.undo("")
	equal(t, "git's view", w.sh("git status -s"), "A  b")
}

func TestHeadGoesBackUnlessThePersonHasCommitted(t *testing.T) {
	w := newWorld(t, "echo a > a"+commit)
	w.call("git checkout -qb side")
	w.sh("rm .git/refs/heads/side") // as when a reversal is killed halfway
	w.undo("")
	equal(t, "the branch", w.sh("git branch --show-current"), "main")

	w.call("git checkout -qb other")
	w.sh("git commit -q --allow-empty -m mine")
	w.undo("{.git/HEAD there have been commits since}")
}

// discarded runs a script as a call, and lists where it destroyed the person's work.
func (w *world) discarded(script string) string {
	window := w.made(script)
	defer w.record(window)
	return fmt.Sprint(window.Discarded(w.test.Context(), func(string) bool { return false }))
}

func TestWorkThatIsFormattedIsNotDiscarded(t *testing.T) {
	w := newWorld(t, "echo 'let a' | tee a > b"+commit+"echo 'call(one, two)' | tee -a a >> b")
	equal(t, "after a formatter and an overwrite", w.discarded(`printf 'let a;\ncall(\n  one,\n  two,\n);\n' > a; echo 'let a;' > b`), "[b]")
}

func TestWorkThatABranchHoldsIsNotDiscarded(t *testing.T) {
	w := newWorld(t, "echo a > a"+commit+"echo mine >> a; echo new > new")
	equal(t, "after a commit on the way", w.discarded("git switch -qc one; git add new; git commit -qm one; git switch -q main"), "[]")
	equal(t, "after an edit", w.discarded("echo more >> a"), "[]")
	w.call("git switch -qc two; git commit -qam two")
	equal(t, "after leaving the branch", w.discarded("git switch -q main"), "[]")
	w.sh("echo again >> a")
	equal(t, "after a forced switch", w.discarded("git switch -qf two"), "[a]")
}

func TestAnUndoLeavesNoLogOfCommitsThatHaveGone(t *testing.T) {
	w := newWorld(t, "echo one > a"+commit)
	w.call("echo two > a; git commit -qam second")
	w.call("git reset -q --hard HEAD~; rm -rf .git/objects/??")
	w.undo("")
	equal(t, "git fsck", w.sh("git fsck"), "")
}

func TestAnUndoThatTheJournalMissedStillNamesWhatItLeft(t *testing.T) {
	w := newWorld(t, "echo one > a")
	w.call("echo two > a")
	w.sh("echo three > a")
	for range 2 {
		done, err := w.Undo(t.Context(), Undo{Turn: 1, Known: map[int]int{1: 1}})
		check(t, err)
		equal(t, "the files that were left", fmt.Sprint(len(done.Left)), "1")
	}
}
