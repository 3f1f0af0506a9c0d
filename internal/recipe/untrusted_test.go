package recipe_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/internal/recipe"
)

func TestWhichUntrustedRecipesStopARun(t *testing.T) {
	user := files{"harness.toml": "shell = { network = true, env = ['A'] }"}.write(t, t.TempDir())
	for text, stops := range map[string]bool{
		"guest = [{ source = 'builtin:todo' }]":          true,
		"model.base_url = 'http://a.test'":               true,
		"extends = ['base.toml']":                        true,
		"context.isolated = true":                        true,
		"context.instructions = false":                   true,
		"shell.credential = [{ host = 'a', env = 'A' }]": true,
		"shell.credential = [{ host = 'a', env = 'B' }]": false,
		"shell.network = false":                          false, // it applies
		"shell.env = ['B']":                              true,
		"memory.scope = 'a'":                             true,
		"program.tool_calls = 1":                         true,
		"guest = []\nextends = []":                       false,
		"context.isolated = false":                       false,
		"shell = { network = true, env = ['A','B'] }":    false,
		"permissions.allow = ['shell']":                  false,
		"budget.steps = 9999\nprompt.role = 'a'":         false,
		"mcp = [{ name = 'a', command = ['a'] }]":        false,
	} {
		from := found(t, files{"harness.toml": text})
		from.User = filepath.Join(user, "harness.toml")
		if got := load(t, from).Untrusted; (got != nil) != stops {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestAnEditThatTakesARestraintOutStopsARun(t *testing.T) {
	from := found(t, files{"harness.toml": "permissions.deny = ['grep']\nbudget.steps = 9"})
	trust(t, from)
	files{"harness.toml": "permissions.deny = ['grep', 'glob']\nbudget.steps = 8"}.write(t, from.Workspace)
	equal(t, load(t, from).Untrusted, nil)
	files{"harness.toml": "budget.steps = 10"}.write(t, from.Workspace)
	mentions(t, load(t, from).Untrusted, "without the deny rule grep, the budget steps=9")

	check(t, os.Remove(filepath.Join(from.Workspace, "harness.toml")))
	mentions(t, load(t, from).Untrusted, "is missing", "--revoke")
	check(t, recipe.Untrust(from.Workspace, from.TrustDir))
	equal(t, load(t, from).Untrusted, nil)
}

func TestAPersonIsShownWhatHasChanged(t *testing.T) {
	const text = "guest = [{ source = 'a.js' }, { source = 'b.js' }, { source = 'c.wasm' }]"
	from := found(t, files{"harness.toml": text, "a.js": "a", "b.js": "b", "c.wasm": "c"})
	equal(t, load(t, from).Untrusted.Edits(), []recipe.Edit{{Name: "harness.toml", After: text, SHA256: sum(text)}})
	trust(t, from)
	files{"b.js": "new", "c.wasm": "new"}.write(t, from.Workspace)
	equal(t, load(t, from).Untrusted.Edits(), []recipe.Edit{
		{Name: "b.js", Before: "b", After: "new", SHA256: sum("new")},
		{Name: "c.wasm", Remark: "has changed; its sha256 is now " + sum("new"), SHA256: sum("new")},
	})
}

func TestOnlyATrustedPinIsRenewed(t *testing.T) {
	from := found(t, files{"harness.toml": "guest = [{ source = 'a.js', sha256 = '" + sum("first") + "' }]", "a.js": "second"})
	repin := func(want ...string) {
		t.Helper()
		edited, err := recipe.Repin(from.Workspace, from.TrustDir)
		check(t, err)
		equal(t, edited, want)
	}
	repin()
	files{"a.js": "first"}.write(t, from.Workspace)
	trust(t, from)
	files{"a.js": "second"}.write(t, from.Workspace)
	repin("a.js")
	trust(t, from)
}

func TestAFolderCannotPassForAWorktree(t *testing.T) {
	const text = "guest = [{ source = 'builtin:todo' }]"
	mine := found(t, files{"harness.toml": text, ".git/HEAD": ""})
	trust(t, mine)
	tree := files{"harness.toml": text, ".git": "gitdir: " + filepath.Join(mine.Workspace, ".git/worktrees/a")}.write(t, t.TempDir())
	claimsMine := files{"harness.toml": text, ".git/worktrees/a/gitdir": filepath.Join(mine.Workspace, ".git")}.write(t, t.TempDir())
	equal(t, recipe.Trusted(tree, mine.TrustDir), false)
	equal(t, recipe.Trusted(claimsMine, mine.TrustDir), false)

	files{".git/worktrees/a/gitdir": filepath.Join(tree, ".git")}.write(t, mine.Workspace)
	equal(t, recipe.Trusted(tree, mine.TrustDir), true)
}
