package workspace_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/workspace"
)

func TestGitsPointerFiles(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	at := func(name string) string { return filepath.Join(top, name) }
	for name, content := range map[string]string{
		"main/.git/objects/a":             "",
		"main/.git/worktrees/w/gitdir":    at("tree/.git") + "\n",
		"main/.git/worktrees/w/commondir": "../..\n",
		"main/.git/modules/m/config":      "[core]\n\tworktree = \"../../../a module\"\n",
		"main/a module/.git":              "gitdir: ../.git/modules/m\r\n",
		"tree/.git":                       "gitdir: " + at("main/.git/worktrees/w") + "\n",
		"not-its-tree/.git":               "gitdir: ../main/.git/worktrees/w",
		"not-its-module/.git":             "gitdir: ../main/.git/modules/m",
		"no-prefix/.git":                  "../main/.git",
		"too-long/.git":                   "gitdir: " + strings.Repeat("a/", 5000),
	} {
		if err := os.MkdirAll(filepath.Dir(at(name)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(at(name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for file, want := range map[string]string{
		"main/.git/worktrees/w/commondir": at("main/.git"), "main/a module/.git": at("main/.git/modules/m"),
		"main/.git": "", "no-prefix/.git": "", "too-long/.git": "", "absent": "",
	} {
		if got := workspace.GitPointer(at(file)); got != want {
			t.Errorf("%s points to %q, want %q", file, got, want)
		}
	}
	for root, want := range map[string]string{
		"tree": at("main/.git"), "main/a module": at("main/.git/modules/m"), "not-its-tree": "", "not-its-module": "",
	} {
		if got := workspace.LinkedRepository(at(root)); got != want {
			t.Errorf("%s has the repository %q, want %q", root, got, want)
		}
	}
	for root, want := range map[string][]string{"main": {at("tree")}, "tree": {at("main")}, "not-its-tree": nil} {
		if got := workspace.OtherWorktrees(at(root)); !slices.Equal(got, want) {
			t.Errorf("%s has the other worktrees %q, want %q", root, got, want)
		}
	}
}
