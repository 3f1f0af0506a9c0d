//go:build unix

package protect

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
)

type entry struct {
	mode    fs.FileMode
	content string
}

func snapshot(t *testing.T, w workspace.Workspace, dir string) map[string]entry {
	found := map[string]entry{}
	must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		must(t, err)
		info, err := d.Info()
		must(t, err)
		content, err := os.Readlink(path)
		if err != nil && info.Size() <= 1<<20 {
			content = workspace.ReadSmall(path)
		}
		found[w.Name(path)] = entry{info.Mode(), content}
		return nil
	}))
	return found
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	const prelude = `put() { mkdir -p "$(dirname "$1")"; printf "${2:-x}" >"$1"; }
		repo() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m first; }
		`
	cmd := exec.Command("sh", "-ec", prelude+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// allSecret takes every file named .env for a secret one.
type allSecret struct{ workspace.Secrets }

func (allSecret) StandIn(path string) ([]byte, bool) { return nil, filepath.Base(path) == ".env" }

// asksAfter runs a script, and returns the changed paths that would be asked about.
// It looks for changes in dir.
func asksAfter(t *testing.T, w workspace.Workspace, dir, script string) string {
	w.Secrets = allSecret{}
	rules := bind(load(t, ""), w)
	before := snapshot(t, w, dir)
	shell(t, w.Root, script)
	after := snapshot(t, w, dir)
	all := maps.Clone(before)
	maps.Copy(all, after)
	var asks []string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		was, existed := before[path]
		is, exists := after[path]
		if was == is && existed == exists {
			continue
		}
		harmless, ask := Observed(w, Change{path, was.mode, is.mode, existed, exists, func() string { return was.content }, func() string { return is.content }})
		if harmless && ask != "" {
			t.Errorf("%s is harmless, and yet: %s", path, ask)
		}
		if ask != "" || !harmless && rules.JudgeEffect(abi.Effect{Kind: abi.Write, Path: path}).Verdict > event.Allow {
			asks = append(asks, path)
		}
	}
	return strings.Join(asks, " ")
}

func gitWorkspace(t *testing.T) workspace.Workspace {
	testenv.Need(t, "git")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	return tree{"../home/.gitconfig": "[user]\nname=a\nemail=a@b\n[init]\ndefaultBranch=main\n[protocol \"file\"]\nallow=always\n"}.workspace(t, "")
}

func TestObserved(t *testing.T) {
	const evil = `'[core]\nfsmonitor=./x\n'`
	for _, c := range []struct{ name, setup, script, want string }{
		{"a new repository", "", "git init -q .; repo a/b; git init -q --bare c.git; git clone -q a/b d; git clone -q --mirror d e", ""},
		{
			"daily settings", "repo .; git config core.pager less; git branch other",
			`git config user.name x; git remote add origin git@host:a/b; git remote add b 'ssh://[::1]/x'; git branch -q -u other; git branch -m new
			git remote remove b; git config alias.st status; git sparse-checkout set a; put .git/config.lock`, "",
		},
		{"worktrees", "repo .; git clone -q --bare . b.git; git worktree add -q old", "git worktree add -q hooks; git -C b.git worktree add -q ../w; git worktree remove old", ""},
		{
			"submodules", "repo .; repo ../lib; git submodule -q add ../lib old; git commit -qm old",
			"git submodule -q add ../lib config; git submodule -q add ../lib src/hooks; git submodule -q deinit old", "",
		},
		{"empty folders", "repo .; rm -r .git/hooks", "mkdir .git/hooks .vscode .husky", ""},
		{"ordinary names", "", "put src/hooks/update; put src/config " + evil + "; put doc/HEAD; put hooks/pre-commit", ""},
		{"a setting that runs", "repo .", "git config core.fsmonitor ./x", ".git/config"},
		{"a setting that is not known", "", "repo a; git -C a config new.thing x", "a/.git/config"},
		{
			"values that run", "for r in a b c d e f; do git init -q $r; done",
			`git -C a remote add o 'ext::sh -c x'; git -C b config submodule.s.update '!x'; git -C c config include.path ../x
			git -C d config core.worktree ../../..; git -C e config alias.st 'rebase -x y'; git -C f config branch.main.remote own://x`,
			"a/.git/config b/.git/config c/.git/config d/.git/config e/.git/config f/.git/config",
		},
		{"another subsection", "repo .; git config protocol.file.allow always", "git config --rename-section protocol.file protocol.ext", ".git/config"},
		{"hooks turned off", "repo .; git config core.hooksPath .husky", "git config --unset core.hooksPath", ".git/config"},
		{"a long configuration", "repo .", "yes '#' | head -c 1100000 >>.git/config", ".git/config"},
		{"a linked configuration", "git init -q a", "mv a/.git/config c; ln -s ../../c a/.git/config", "a/.git/config"},
		{"a hook", "", "git init -q a; put a/.git/hooks/pre-commit", "a/.git/hooks/pre-commit"},
		{"linked hooks", "git init -q a", "rm -r a/.git/hooks; ln -s ../h a/.git/hooks", "a/.git/hooks"},
		{"a sample in use", "repo .; ln -s update.sample .git/hooks/update", "put .git/hooks/update.sample", ".git/hooks/update.sample"},
		{
			"a submodule's own", "repo .; repo ../lib; git submodule -q add ../lib s",
			"put .git/modules/s/hooks/post-merge; git -C s config core.worktree ../../hooks", ".git/modules/s/config .git/modules/s/hooks/post-merge",
		},
		{
			"pointers", "repo .; git worktree add -q w; git init -q --bare x; ln -s x/refs l",
			`put a/.git 'gitdir: ../x'; mkdir b; ln -s ../x b/.git; put c/.git 'gitdir: ../l/../.git/worktrees/w'; put d/.git 'gitdir: ../.git/modules/later'
			put .git/worktrees/w/commondir ../../../x; put .git/commondir ../x; ln -s ../x .git/modules`,
			".git/commondir .git/modules .git/worktrees/w/commondir a/.git b/.git c/.git d/.git",
		},
		{"a bare repository", "git init -q --bare x", "put x/config " + evil + "; put x/hooks/post-update", "x/config x/hooks/post-update"},
		{"a HEAD that comes last", "put x/config " + evil + "; put y/hooks/pre-push; put z/commondir ..", "put x/HEAD; put y/HEAD; put z/HEAD", "x/HEAD y/HEAD z/HEAD"},
		{"a project deleted", "repo .; repo a; git -C a config core.pager x; put a/.git/hooks/update; put a/.vscode/tasks.json; put a/b/.envrc", "rm -rf a", ""},
		{"a project's guards deleted", "repo a; put a/.git/hooks/update; put a/.claude/settings.json", "rm a/.git/hooks/update a/.claude/*", "a/.claude/settings.json a/.git/hooks/update"},
		{
			"the root's deleted", "repo .; put .git/hooks/update; put .husky/pre-push; put .vscode/a; put harness.toml", "rm -rf .git .husky .vscode harness.toml",
			".git/config .git/hooks/update .husky/pre-push .vscode/a harness.toml",
		},
		{"the root's disabled", "repo .; put .git/hooks/update; chmod +x .git/hooks/update", "chmod -x .git/hooks/update; chmod 700 .git/hooks", ".git/hooks .git/hooks/update"},
		{"packages", "", "put node_modules/a/.vscode/tasks.json; put .venv/lib/site-packages/b/.envrc; git init -q node_modules/c", ""},
		{"a package's repository", "", "git init -q node_modules/c; git -C node_modules/c config core.pager x", "node_modules/c/.git/config"},
		{"no package", "mkdir -p .vscode/node_modules/a", "put a/.envrc; put .vscode/node_modules/a/.envrc", ".vscode/node_modules/a/.envrc a/.envrc"},
		{"secret files", "put old/.env; mkdir .devcontainer", "put .env; put old/.env y; put .devcontainer/.env", ".devcontainer/.env old/.env"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := gitWorkspace(t)
			shell(t, w.Root, c.setup)
			if got := asksAfter(t, w, w.Root, c.script); got != c.want {
				t.Errorf("asks about %q, want %q", got, c.want)
			}
		})
	}
}

func TestObservedInAWorktree(t *testing.T) {
	w := gitWorkspace(t)
	shell(t, w.Root, `repo ../main; git -C ../main worktree add -q --detach "$PWD"`)
	repository := filepath.Join(filepath.Dir(w.Root), "main", ".git")
	for script, want := range map[string]string{
		"git config user.name x; git remote add o /x": "",
		"git config core.pager x":                     repository + "/config",
		"put ../main/.git/hooks/update":               repository + "/hooks/update",
	} {
		if got := asksAfter(t, w, repository, script); got != want {
			t.Errorf("%s: asks about %q, want %q", script, got, want)
		}
	}
	if got := asksAfter(t, w, w.Root, "git worktree add -q inner"); got != "" {
		t.Errorf("a new worktree: asks about %q", got)
	}
	if got := asksAfter(t, w, w.Root, "rm .git"); got != ".git" {
		t.Errorf("asks about %q, want the root's .git", got)
	}
}

func BenchmarkObservedPackageFile(b *testing.B) {
	w := tree{}.workspace(b, "")
	for b.Loop() {
		Observed(w, Change{Path: "web/node_modules/@scope/package/dist/esm/Index.js", Exists: true})
	}
}
