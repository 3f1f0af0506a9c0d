//go:build unix

package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// killedInACommand returns a user whose bridle was killed after a command had written the file "starts".
func killedInACommand(t *testing.T) user {
	u := newUser(t)
	run, pipe := u.inShellCall("text = 'Done.'")
	u.check(run.Process.Kill())
	u.exits(run, -1)
	u.check(pipe.Close())
	return u
}

func TestUndoAfterAKillNeedsAYes(t *testing.T) {
	u := killedInACommand(t)
	u.sh(0, "bridle diff last", "# created starts, perhaps by you", "+started")
	u.sh(0, "bridle undo last --dry-run", "Add --yes")
	u.sh(0, "bridle diff last", "+started")
	said := u.sh(5, "bridle undo last", "Took back 1 turn", "you may have made these changes: starts.")
	u.sh(0, "test -e starts")
	u.sh(0, regexp.MustCompile(`bridle undo \w+ --yes`).FindString(said), "removed starts")
	u.sh(1, "test -e starts")
	u.sh(0, "bridle redo last && cat starts", "started")
	u.sh(0, "bridle replay last --verify")
}

func TestUndoAfterAKillTakesAYesAtOnce(t *testing.T) {
	u := killedInACommand(t)
	u.sh(0, "bridle undo last --yes", "Took back 1 turn", "removed starts")
	u.sh(1, "test -e starts")
}

func TestADiffAfterAKillShowsNothingThatTheModelMayNotRead(t *testing.T) {
	u := newUser(t)
	u.write("site.key", "zanzibar\n")
	u.write(".env", "KEY=zanzibar\n")
	u.write("tidy.sh", "for f in site.key .env open.txt; do echo more >> $f; done; cat pipe")
	u.script("[[reply]]\ncall = [{ tool = 'shell', args.command = 'sh tidy.sh' }]")
	u.sh(0, "mkfifo pipe")
	run := u.command("bridle", "run", "--deny", "read(*.key)", "tidy")
	u.check(run.Start())
	pipe, err := os.OpenFile(filepath.Join(u.dir, "pipe"), os.O_WRONLY, 0)
	u.check(errors.Join(err, run.Process.Kill()))
	u.exits(run, -1)
	u.check(pipe.Close())
	for _, line := range []string{"bridle diff last", "bridle undo last --dry-run && bridle diff last"} {
		ht.Lacks(t, u.sh(0, line, "site.key (not shown", ".env (not shown", "+more"), "zanzibar")
	}
}

func TestASessionThatIsOpenElsewhereCanOnlyBeLookedAt(t *testing.T) {
	u := newUser(t)
	u.script("[[reply]]\ncall = [{ tool = 'shell', args.command = 'echo new > new.txt' }]\n[[reply]]\ntext = 'Done.'")
	_, c := startServer(t, u.dir, u.env)
	c.NewSession("{}").Run("write it")
	u.sh(0, "bridle diff last", "+new")
	u.sh(0, "bridle rewind last", "write it")
	u.sh(1, "bridle undo last", "is open elsewhere; type /undo there")
	u.sh(0, "test -e new.txt")
}

func TestAFilesTextIsNotExportedIfHiddenAndGoesWithItsSession(t *testing.T) {
	for name, erase := range map[string]string{"delete": "delete last", "prune": "prune --older-than 0d"} {
		t.Run(name, func(t *testing.T) {
			u, data := newUser(t), t.TempDir()
			ht.ShareCompiled(t, data)
			u.env = append(u.env, "BRIDLE_HOME="+data)
			u.write("site.key", "zanzibar\n")
			u.write("tidy.sh", "for f in *.key; do echo quetzal >> $f; done; echo plain > open.txt")
			u.script("[[reply]]\ncall = [{ tool = 'shell', args.command = 'sh tidy.sh' }]\n[[reply]]\ntext = 'Done.'")
			u.sh(0, "bridle run --deny 'read(*.key)' tidy")
			u.sh(0, "bridle diff last", "# modified site.key (not shown", "+plain")
			u.sh(0, "bridle undo last && test $(cat site.key) = zanzibar", "restored site.key")
			u.sh(0, "bridle redo last && cat site.key", "quetzal")

			out := t.TempDir()
			u.sh(0, "bridle sessions export last --to "+out+"/export && bridle diff last --json > "+out+"/diff && bridle log last > "+out+"/log")
			u.sh(0, "grep -r site.key "+out+"/export")
			if len(testenv.FilesWith(t, data, "quetzal")) == 0 {
				t.Fatal("the undo kept nothing of what it replaced")
			}
			u.sh(0, "bridle sessions "+erase)
			for _, text := range []string{"zanzibar", "quetzal"} {
				if found := append(testenv.FilesWith(t, out, text), testenv.FilesWith(t, data, text)...); len(found) > 0 {
					t.Errorf("%s is in %s", text, found)
				}
			}
			// What is compressed would escape the search.
			if left := u.sh(0, "find "+data+"/checkpoints -type f -size +0"); left != "" {
				t.Errorf("these files are left:\n%s", left)
			}
		})
	}
}
