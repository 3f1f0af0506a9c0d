//go:build unix

package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

type tester interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t tester, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatalf("%v", err)
	}
}

// put writes files that hold their own names.
func put(t tester, root string, paths ...string) {
	t.Helper()
	for _, path := range paths {
		full := filepath.Join(root, path)
		must(t, os.MkdirAll(filepath.Dir(full), 0o755), os.WriteFile(full, []byte(path), 0o644))
	}
}

func open(root string, watched bool, skip ...string) *Tree {
	tree := new(Pool).Open(root, skip...)
	tree.watchAbove = math.MaxInt
	if watched {
		tree.watchAbove = -1
	}
	return tree
}

// bothWays runs a test on a tree of some files, with a watcher and without.
func bothWays(t *testing.T, files []string, test func(*testing.T, *Tree)) {
	for _, watched := range []bool{true, false} {
		t.Run(fmt.Sprint("watched=", watched), func(t *testing.T) {
			tree := open(t.TempDir(), watched)
			defer tree.Close()
			put(t, tree.root, files...)
			test(t, tree)
		})
	}
}

// settle has the cache trust its stats, as it would a moment later.
func settle(tree *Tree) {
	tree.top.settled = true
	tree.top.folder.each(func(_ *folder, n *node) bool {
		n.settled = true
		return true
	})
}

// next returns the changes but for folders that can be listed: "-" marks what has gone, and "?" what is unlisted.
func next(t *testing.T, f *Follower) string {
	t.Helper()
	entries, err := f.Next(t.Context())
	must(t, err)
	var paths []string
	for _, e := range entries {
		switch {
		case e.Gone:
			paths = append(paths, "-"+e.Path)
		case e.Stat.Unlisted:
			paths = append(paths, "?"+e.Path)
		case !e.Stat.Mode.IsDir():
			paths = append(paths, e.Path)
		}
	}
	if f.tree.top.folder != nil {
		settle(f.tree)
	}
	return strings.Join(paths, " ")
}

func expect(t *testing.T, f *Follower, want string) {
	t.Helper()
	if got := next(t, f); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

// mirror is what a follower knows if it reads only what it is told of.
type mirror struct {
	*Follower
	held map[string]string
}

func describe(t tester, path string, mode fs.FileMode) string {
	var content []byte
	var err error
	switch mode.Type() {
	case 0:
		content, err = os.ReadFile(path)
	case fs.ModeSymlink:
		var target string
		target, err = os.Readlink(path)
		content = []byte(target)
	}
	must(t, err)
	return fmt.Sprint(mode, " ", string(content))
}

func (m mirror) check(t tester) {
	root := m.tree.root
	entries, err := m.Next(context.Background())
	must(t, err)
	if !slices.IsSortedFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) }) {
		t.Fatalf("not sorted: %v", entries)
	}
	for _, e := range entries {
		delete(m.held, e.Path)
		if !e.Gone {
			m.held[e.Path] = describe(t, filepath.Join(root, e.Path), e.Stat.Mode)
		}
	}
	want := map[string]string{}
	_ = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != root {
			want[path[len(root)+1:]] = describe(t, path, info.Mode())
		}
		return nil
	})
	if !maps.Equal(m.held, want) || m.tree.entries != len(want) {
		t.Fatalf("the follower has %q, of %d entries\nthe disk has %q", m.held, m.tree.entries, want)
	}
}

// overwrite changes a file's content, and keeps its size and modification time.
func overwrite(path string, serial int) {
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
		_ = os.WriteFile(path, fmt.Appendf(nil, "%06d", serial), 0o644)
		_ = os.Chtimes(path, info.ModTime(), info.ModTime())
	}
}

func TestFollowersMissNothing(t *testing.T) {
	tempDir := t.TempDir
	testenv.Check(t, 150, func(t *rapid.T) {
		root, serial := filepath.Join(tempDir(), "root"), 0
		put(t, root, "a/a", "a/b/a", "b", "c")
		tree := open(root, false)
		defer tree.Close()
		tree.watchAbove = rapid.SampledFrom([]int{-1, -1, 7, math.MaxInt}).Draw(t, "watchAbove")
		mirrors := []mirror{{tree.Follow(), map[string]string{}}, {tree.Follow(), map[string]string{}}}
		mirrors[0].check(t)
		path := func(t *rapid.T) string {
			return filepath.Join(root, rapid.SampledFrom(strings.Fields("a b c d a/a a/b a/c b/a a/b/a a/b/b")).Draw(t, "path"))
		}
		write := func(path string) {
			serial++
			if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o644); err == nil {
				file.Close()
			}
			overwrite(path, serial)
		}
		// Most operations fail on most paths, which changes nothing.
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) { write(path(t)) },
			"mkdir": func(t *rapid.T) { _ = os.MkdirAll(path(t), 0o755) },
			"remove": func(t *rapid.T) {
				path := path(t)
				if _, err := os.Lstat(path); err == nil { // RemoveAll would wait on a pipe above it
					_ = os.RemoveAll(path)
				}
			},
			"rename":  func(t *rapid.T) { _ = syscall.Rename(path(t), path(t)) },
			"link":    func(t *rapid.T) { _ = os.Link(path(t), path(t)) },
			"symlink": func(t *rapid.T) { _ = os.Symlink(path(t), path(t)) },
			"pipe":    func(t *rapid.T) { _ = syscall.Mkfifo(path(t), 0o644) },
			"chmod": func(t *rapid.T) {
				_ = os.Chmod(path(t), rapid.SampledFrom([]fs.FileMode{0o700, 0o755}).Draw(t, "mode"))
			},
			"write through a link": func(t *rapid.T) {
				link := path(t) + "-link"
				_ = os.Link(path(t), link)
				write(link)
				_ = syscall.Rename(link, path(t))
				if rapid.Bool().Draw(t, "remove") {
					_ = os.Remove(link)
				}
			},
			"new root": func(t *rapid.T) {
				if rapid.IntRange(0, 5).Draw(t, "rare") == 3 {
					must(t, os.RemoveAll(root), os.Mkdir(root, 0o755))
				}
			},
			"cancel": func(*rapid.T) {
				ctx, cancel := context.WithCancel(context.Background())
				cancel()
				_ = tree.refresh(ctx, namesAndStats)
			},
			"names":        func(t *rapid.T) { must(t, tree.refresh(context.Background(), namesOnly)) },
			"follow":       func(t *rapid.T) { mirrors[0].check(t) },
			"follow other": func(t *rapid.T) { mirrors[1].check(t) },
		})
		mirrors[0].check(t)
		mirrors[1].check(t)
	})
}

func TestWhatAFolderHeldGoesWithIt(t *testing.T) {
	bothWays(t, []string{"a/b/c", "a.txt", "d/e"}, func(t *testing.T, tree *Tree) {
		f, late := tree.Follow(), tree.Follow()
		expect(t, f, "a.txt a/b/c d/e")
		expect(t, late, "a.txt a/b/c d/e")
		expect(t, f, "")
		must(t, os.Rename(tree.absolute("a"), tree.absolute("z")), os.RemoveAll(tree.absolute("d")))
		put(t, tree.root, "d")
		expect(t, f, "-a -a/b -a/b/c d -d/e z/b/c")
		must(t, os.RemoveAll(tree.root))
		expect(t, f, "-a.txt -d -z -z/b -z/b/c")
		put(t, tree.root, "new")
		expect(t, f, "new")
		expect(t, late, "-a -a.txt -a/b -a/b/c -d -d/e new")
	})
}

func TestUnlistableFolderKeepsItsEntries(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may list every folder")
	}
	for _, mode := range []fs.FileMode{0, 0o300, 0o400} {
		bothWays(t, []string{"a/b/old", "a/kept"}, func(t *testing.T, tree *Tree) {
			f, a := tree.Follow(), tree.absolute("a")
			expect(t, f, "a/b/old a/kept")
			put(t, tree.root, "a/b/new")
			must(t, os.Remove(tree.absolute("a/b/old")), os.Chmod(a, mode))
			expect(t, f, "?a")
			expect(t, f, "")
			must(t, os.Chmod(a, 0o700))
			expect(t, f, "a/b/new -a/b/old")

			must(t, os.Chmod(tree.root, mode))
			_, err := f.Next(t.Context())
			must(t, os.Chmod(tree.root, 0o700))
			if !errors.Is(err, fs.ErrPermission) {
				t.Fatalf("an unlistable root gave %v", err)
			}
			expect(t, f, "")
		})
	}
}

func TestSkipAndSkimAndExceeds(t *testing.T) {
	root := t.TempDir()
	put(t, root, "data/own/x", "data/y", "big/a/1", "big/a/2")
	tree := open(root, false, filepath.Join(root, "data/own"), filepath.Dir(root), "")
	defer tree.Close()
	f := tree.Follow()
	expect(t, f, "big/a/1 big/a/2 data/y")
	if tree.Exceeds("big", 2, 14) || !tree.Exceeds("big", 1, 14) || !tree.Exceeds("big", 2, 13) || tree.Exceeds("none", 0, 0) {
		t.Error("two files of seven bytes were miscounted")
	}
	tree.Skim("big")
	next(t, f) // the listings are now settled too
	must(t, os.Truncate(tree.absolute("big/a/1"), 0), os.Truncate(tree.absolute("data/y"), 0))
	expect(t, f, "data/y")
	must(t, os.Mkdir(tree.absolute("big/a/b"), 0o755))
	put(t, root, "big/a/b/3")
	expect(t, f, "big/a/1 big/a/b/3")
}

func TestPoolCountsUsers(t *testing.T) {
	var pool Pool
	root := t.TempDir()
	first, second := pool.Open(root), pool.Open(root)
	first.Close()
	_, err := second.Follow().Next(t.Context())
	if first != second || err != nil {
		t.Fatalf("the tree is not shared: %v", err)
	}
	second.Close()
	if _, err := second.Follow().Next(t.Context()); err == nil || len(pool.open) > 0 {
		t.Fatal("the tree is still open")
	}
}
