//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/workspace"
)

const readsTheKey = `[[reply]]
text = "First."
[[reply]]
call = [{ tool = "read", args = { path = "a.key" } }]
[[reply]]
text = "Second."
`

func TestARenamedProjectKeepsItsTrustAndItsSessions(t *testing.T) {
	u := newUser(t)
	top, err := filepath.EvalSymlinks(u.dir)
	u.check(err)
	if workspace.FolderID(top) == "" {
		t.Skip("this file system does not record when a folder was made")
	}
	u.dir = filepath.Join(top, "old")
	u.script(readsTheKey)
	u.write("a.key", "the secret")
	u.sh(0, `bridle run --deny "read($(pwd -P)/a.key)" hi`, "First.")

	u.sh(0, "mv ../old ../new && mkdir ../other && cp -R ../new ../copy")
	u.dir = filepath.Join(top, "new")
	u.sh(2, "bridle -C ../other run --resume last hi", "has no sessions")
	u.sh(2, "bridle -C ../copy run hi", "is not trusted")
	u.sh(0, "bridle run --resume last hi", "has moved", "denied by rule read(./a.key)", "Second.")
	if log := u.sh(0, "bridle log last --json"); strings.Contains(log, "the secret") {
		t.Errorf("the rule did not follow the folder:\n%s", log)
	}
	u.sh(0, "bridle -C ../copy sessions prune --older-than 0d", "erased 0 sessions")
	u.sh(0, "bridle sessions prune --older-than 0d", "erased 1 session")
}

func TestASessionDoesNotMoveToAWiderFolder(t *testing.T) {
	u := newUser(t)
	u.write("replies.toml", readsTheKey)
	u.write("mine.toml", "model.script = 'replies.toml'")
	u.sh(0, "mkdir project && bridle -C project run --recipe ../mine.toml hi")
	id, _, _ := strings.Cut(strings.TrimPrefix(u.sh(0, "bridle -C project sessions --json"), `{"id":"`), `"`)
	u.sh(0, "mkdir other")
	u.sh(1, "bridle -C other run --resume "+id+" hi", "resume it from there")
	u.sh(1, "rmdir project && bridle run --resume "+id+" hi", "is wider")
	u.sh(0, "bridle -C other run --resume "+id+" hi", "has moved", "Second.")
}

func TestAWorkspaceWhoseNameIsNotUTF8(t *testing.T) {
	u := newUser(t)
	u.dir = filepath.Join(u.dir, "caf\xe9")
	if err := os.Mkdir(u.dir, 0o777); err != nil {
		t.Skip("this file system takes no such name:", err)
	}
	u.write("replies.toml", readsTheKey)
	u.write("mine.toml", "model.script = 'replies.toml'")
	u.write("a.key", "its content")
	u.sh(0, "bridle run --recipe mine.toml hi", "First.")
	if said := u.sh(0, "bridle run --resume last hi", "Second."); strings.Contains(said, "moved") {
		t.Errorf("the session took its workspace for another:\n%s", said)
	}
	u.sh(0, "bridle log last --json", "its content")
	u.sh(0, "bridle sessions prune --older-than 0d", "erased 1 session")
}
