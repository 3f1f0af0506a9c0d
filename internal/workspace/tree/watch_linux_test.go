package tree

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// watched returns a follower that has seen a watched tree of some files.
func watched(t *testing.T, files ...string) *Follower {
	t.Helper()
	tree := open(t.TempDir(), true)
	t.Cleanup(tree.Close)
	put(t, tree.root, files...)
	f := tree.Follow()
	next(t, f)
	if tree.watcher == nil {
		t.Skip("this file system cannot be watched")
	}
	t.Chdir(tree.root)
	return f
}

func grow(path string) error { return os.Truncate(path, 100) }

func TestWalksOnlyInDoubt(t *testing.T) {
	outside := t.TempDir()
	write := func(path string) error { return os.WriteFile(path, []byte("a new text"), 0o644) }
	// The changes include "unheard" if there was a walk.
	for name, c := range map[string]struct {
		do   func() []error
		want string
	}{
		"a write":           {func() []error { return []error{write("a")} }, "a"},
		"a save by rename":  {func() []error { return []error{write("x"), os.Rename("x", "a")} }, "a"},
		"a removal":         {func() []error { return []error{os.Remove("a")} }, "-a"},
		"a link to outside": {func() []error { return []error{os.Link("a", outside+"/a")} }, ""},
		"a link that stays": {func() []error { return []error{os.Link("a", "d/x"), grow("d/x")} }, "a d/x"},
		"a link that goes":  {func() []error { return []error{os.Link("a", "x"), grow("x"), os.Remove("x")} }, "a unheard"},
		"a link that moves out": {
			func() []error { return []error{os.Link("a", "x"), grow("x"), os.Rename("x", outside+"/x")} }, "a unheard",
		},
		"a link that is replaced": {
			func() []error { return []error{os.Link("a", "x"), grow("x"), os.Rename("d/b", "x")} }, "a -d/b unheard x",
		},
		"a link that is exchanged": {func() []error {
			return []error{os.Link("a", "x"), grow("x"), unix.Renameat2(unix.AT_FDCWD, "x", unix.AT_FDCWD, "d/b", unix.RENAME_EXCHANGE), os.Remove("d/b")}
		}, "a -d/b unheard x"},
		"a link in a new folder": {
			func() []error {
				return []error{os.Mkdir("n", 0o755), os.Link("a", "n/x"), grow("n/x"), os.Remove("n/x")}
			}, "a unheard",
		},
		"a link in a folder that goes": {
			func() []error {
				return []error{os.Mkdir("n", 0o755), os.Link("a", "n/x"), grow("n/x"), os.RemoveAll("n")}
			}, "a unheard",
		},
		"a link in a folder that moves out": {
			func() []error { return []error{os.Link("a", "d/x"), grow("d/x"), os.Rename("d", outside+"/d")} }, "a -d -d/b unheard",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := watched(t, "a", "d/b", "unheard")
			f.tree.find("unheard").settled = false // so a walk reports it
			must(t, c.do()...)
			expect(t, f, c.want)
		})
	}
}

func TestHearsOfAWriteToARemovedLink(t *testing.T) {
	f := watched(t, "a")
	must(t, os.Link("a", "x"))
	file, err := os.OpenFile("x", os.O_WRONLY|os.O_APPEND, 0)
	must(t, err, os.Remove("x"))
	defer file.Close()
	next(t, f)
	_, err = file.WriteString("more")
	must(t, err)
	expect(t, f, "a")
}

func TestOverflowLosesNothing(t *testing.T) {
	f := watched(t, "a", "b", "d/late")
	var queue int
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	if _, err := fmt.Sscan(string(text), &queue); err != nil || queue > 1<<16 {
		t.Skip("the queue is too long to fill")
	}
	for range queue/2 + 1 { // equal events in a row would count as one
		must(t, os.Chmod("a", 0o600), os.Chmod("b", 0o600))
	}
	must(t, grow("d/late"))
	put(t, ".", "d/e/new")
	expect(t, f, "a b d/e/new d/late")
	must(t, grow("d/e/new"))
	expect(t, f, "d/e/new")
}

func TestWalksOnceWatchesRunOut(t *testing.T) {
	f := watched(t, "a")
	others := maxWatches() - watches.Load()
	watches.Add(others)
	defer watches.Add(-others)
	put(t, ".", "d/b")
	expect(t, f, "d/b")
	must(t, grow("d/b"))
	expect(t, f, "d/b")
	if f.tree.watcher != nil || watches.Load() != others {
		t.Errorf("%d watches are kept", watches.Load()-others)
	}
}

func TestWatcherStartsAsTheTreeGrows(t *testing.T) {
	tree := open(t.TempDir(), false)
	defer tree.Close()
	tree.watchAbove = 3
	f := tree.Follow()
	put(t, tree.root, "a", "d/b")
	expect(t, f, "a d/b")
	if tree.watcher != nil {
		t.Fatal("a small tree is watched")
	}
	put(t, tree.root, "c")
	expect(t, f, "c")
	if tree.watchAbove == 3 {
		t.Fatal("no watcher was started")
	}
	must(t, grow(tree.absolute("d/b")))
	expect(t, f, "d/b")
}

func TestNoticesANewMount(t *testing.T) {
	f := watched(t, "d/under")
	dir := f.tree.absolute("d")
	if err := unix.Mount("none", dir, "tmpfs", 0, ""); err != nil {
		t.Skipf("cannot mount: %v", err)
	}
	defer func() { _ = unix.Unmount(dir, unix.MNT_DETACH) }() // for when the test fails
	put(t, dir, "over")
	expect(t, f, "d/over -d/under")
	must(t, grow("d/over"))
	expect(t, f, "d/over")
	must(t, unix.Unmount(dir, unix.MNT_DETACH))
	expect(t, f, "-d/over d/under")
}
