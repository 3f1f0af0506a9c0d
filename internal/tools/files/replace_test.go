//go:build linux || darwin

package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

func TestEditsOfEightProcessesAreAllKept(t *testing.T) {
	const processes, edits = 8, 20
	if who := os.Getenv("TEST_EDITOR"); who != "" {
		w, err := workspace.At(".", ".")
		must(t, err)
		f := fixture{t, rule.NewSet(w, rule.WorkspaceWrite, false, nil), new(fold.State)}
		for n := range edits {
			line := fmt.Sprintf("<%s.%d>", who, n)
			f.want(editArgs{"a", line + " old", line + " new", false}, "Edited a...")
		}
		return
	}
	var lines strings.Builder
	for n := range processes * edits {
		fmt.Fprintf(&lines, "<%d.%d> old\n", n/edits, n%edits)
	}
	f := setup(t, tree{"a": lines.String()})
	self, err := os.Executable()
	must(t, err)
	failures := make(chan error)
	for who := range processes {
		cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
		cmd.Dir = f.path(".")
		cmd.Env = append(os.Environ(), fmt.Sprint("TEST_EDITOR=", who))
		go func() {
			out, err := cmd.CombinedOutput()
			if err != nil {
				err = fmt.Errorf("%w: %s", err, out)
			}
			failures <- err
		}()
	}
	for range processes {
		err = errors.Join(err, <-failures)
	}
	must(t, err)
	if got := f.content("a"); got != strings.ReplaceAll(lines.String(), "old", "new") {
		t.Errorf("%d edits were lost", strings.Count(got, "old"))
	}
	f.want(readArgs{Path: "."}, "[. is a folder. It holds:]\na\n")
}

func (f fixture) root() *os.Root {
	dir, err := os.OpenRoot(f.path("."))
	must(f, err)
	f.Cleanup(func() { dir.Close() })
	return dir
}

func TestASaveDuringAChangeIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		before tree
		save   func(f fixture)
	}{
		"made":     {nil, func(f fixture) { f.put(tree{"a": "new"}) }},
		"in place": {tree{"a": "old"}, func(f fixture) { f.put(tree{"a": "new"}) }},
		"renamed":  {tree{"a": "old", "b": "new"}, func(f fixture) { must(f, os.Rename(f.path("b"), f.path("a"))) }},
		"with the same size and time": {tree{"a": "old"}, func(f fixture) {
			info, err := os.Stat(f.path("a"))
			must(f, err)
			f.put(tree{"a": "new"})
			must(f, os.Chtimes(f.path("a"), info.ModTime(), info.ModTime()))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, c.before)
			saved := false
			must(t, rewrite(t.Context(), f.root(), "a", func(old *version) (string, error) {
				if !saved {
					saved = true
					c.save(f)
					return "stale", nil
				}
				return string(old.data) + ", edited", nil
			}))
			f.want(grepArgs{Pattern: "."}, "a:1:new, edited\n")
		})
	}
}

func TestAWaitForTheLockEndsWithTheCall(t *testing.T) {
	f := setup(t, tree{"a": "text"})
	unlock, err := lock(t.Context(), f.root(), "a")
	must(t, err)
	defer unlock()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := lock(ctx, f.root(), "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestChangesKeepExtendedAttributes(t *testing.T) {
	for _, args := range everyTool("a")[1:3] {
		f := setup(t, tree{"a": "text"})
		if unix.Setxattr(f.path("a"), "user.tag", []byte("red"), 0) != nil {
			t.Skip("this file system has no extended attributes")
		}
		f.call(readArgs{Path: "a"})
		f.call(args)
		value, _ := sized(func(buffer []byte) (int, error) { return unix.Getxattr(f.path("a"), "user.tag", buffer) })
		if f.content("a") != "new" || string(value) != "red" {
			t.Errorf("%T left %q, with the tag %q", args, f.content("a"), value)
		}
	}
}

func TestAChangeReachesNoOtherHardLink(t *testing.T) {
	for _, args := range everyTool("a")[1:3] {
		f := setup(t, tree{"../store": "text"})
		must(t, os.Link(f.path("../store"), f.path("a")))
		f.call(readArgs{Path: "a"})
		f.want(args, "...The old content stays under 1 hard link elsewhere.")
		if f.content("a") != "new" || f.content("../store") != "text" {
			t.Errorf("%T left %q and %q", args, f.content("a"), f.content("../store"))
		}
	}
}
