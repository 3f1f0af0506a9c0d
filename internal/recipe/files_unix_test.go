//go:build unix

package recipe_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/bridle/bridle/internal/recipe"
)

func TestAPipeIsNeverWaitedOn(t *testing.T) {
	from := found(t, files{})
	check(t, syscall.Mkfifo(filepath.Join(from.Workspace, "harness.toml"), 0o644))
	_, err := recipe.Load(from)
	mentions(t, err, "harness.toml: it is not a regular file")

	from = found(t, project)
	trust(t, from)
	guest := filepath.Join(from.Workspace, "team", "g.wasm")
	check(t, os.Remove(guest))
	check(t, syscall.Mkfifo(guest, 0o644))
	mentions(t, load(t, from).Warnings, "team/g.wasm has changed")
}

func TestALinkIsFollowedOnlyWhileTrusted(t *testing.T) {
	outside := files{"linked": "shell.network = true"}.write(t, t.TempDir())
	from := found(t, files{})
	check(t, os.Symlink(filepath.Join(outside, "linked"), filepath.Join(from.Workspace, "harness.toml")))
	mentions(t, load(t, from).Warnings, "as it is a link, all of it is left out")
	trust(t, from)
	equal(t, load(t, from).Shell.Network, recipe.WholeNetwork)

	files{"linked": "private = words"}.write(t, outside)
	r := load(t, from)
	mentions(t, r.Warnings, "harness.toml has changed", "as it is a link")
	equal(t, r.Files, nil)
}

func TestALinkCannotHideAPinnedRecipe(t *testing.T) {
	const same = "extends = ['rules.toml']"
	from := found(t, files{
		"harness.toml": "extends = ['a/base.toml', 'b/base.toml']",
		"a/base.toml":  same, "a/rules.toml": "permissions.allow = ['shell']",
		"b/base.toml": same, "b/rules.toml": "permissions.deny = ['shell(rm *)']",
	})
	trust(t, from)
	b := filepath.Join(from.Workspace, "b", "base.toml")
	check(t, os.Remove(b))
	check(t, os.Symlink("../a/base.toml", b))
	r := load(t, from)
	mentions(t, r.Warnings, "no longer trusted")
	equal(t, rules(r), nil)
}

func TestACycleThroughALinkIsFound(t *testing.T) {
	dir := files{"harness.toml": "extends = ['again/harness.toml']"}.write(t, t.TempDir())
	check(t, os.Symlink(".", filepath.Join(dir, "again")))
	_, err := recipe.Load(recipe.Sources{Named: filepath.Join(dir, "harness.toml")})
	mentions(t, err, "in a cycle")
}
