package protect

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree gives files by their path from the workspace, beside which lies the home
// folder. Content that starts with "-> " makes a link.
type tree map[string]string

func (files tree) workspace(t testing.TB, dir string) workspace.Workspace {
	root := filepath.Join(t.TempDir(), "work [1]")
	must(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	must(t, os.MkdirAll(filepath.Join(root, "../home"), 0o755))
	t.Setenv("HOME", filepath.Join(root, "../home"))
	t.Setenv("XDG_CONFIG_HOME", "")
	for name, content := range files {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	w, err := workspace.At(root, filepath.Join(root, dir))
	must(t, err)
	return w
}

func load(t testing.TB, text string) *recipe.Recipe {
	r, err := recipe.Load(recipe.Sources{Named: "a.toml", FS: fstest.MapFS{"a.toml": {Data: []byte(text)}}})
	must(t, err)
	return r
}

// bind returns a recipe's rules and the built-in ones.
func bind(r *recipe.Recipe, w workspace.Workspace) *rule.Set {
	a := Agent{Files: r.Files, Servers: r.Servers, Dirs: dirs.Dirs{Recipe: "/own/r", Journal: "/own/j", Trust: "/own/t", Checkpoints: "/own/k", Cache: "/own/c"}}
	return rule.NewSet(w, rule.WorkspaceWrite, false, slices.Concat(r.Rules, Rules(a, w, rule.WorkspaceWrite)))
}

// A session binds its rules at every turn.
func BenchmarkRules(b *testing.B) {
	w := tree{"main.go": "", ".git/config": "[core]\nbare = false", ".git/hooks/pre-commit.sample": "", "../home/.config/a": ""}.workspace(b, "")
	r := load(b, "")
	b.ReportAllocs()
	for b.Loop() {
		bind(r, w)
	}
}

func TestWritingWhatRunsLaterAsks(t *testing.T) {
	server := func(command string) string { return "[[mcp]]\nname = 's'\ncommand = " + command }
	for name, c := range map[string]struct {
		files       tree
		recipe, dir string
		// asks and quiet list paths from the workspace's root.
		asks, quiet string
	}{
		"any project": {
			asks: ".vscode/tasks.json web/.vscode/settings.json a.code-workspace .idea/workspace.xml .devcontainer/devcontainer.json .nvim.lua " +
				".envrc api/.envrc mise.toml .mcp.json .claude/settings.json web/.claude/settings.local.json .claude/hooks/a.sh .codex/config.toml " +
				".gemini/settings.json .cursor/mcp.json opencode.json .husky/pre-commit .pre-commit-config.yaml lefthook.yml .hg/hgrc " +
				".git/config .git/hooks/pre-commit lib/x/.git/config lib/x/.git/hooks/post-checkout lib/x/.git/modules/a/b/config " +
				"../home/.bashrc ../home/.gitconfig ../home/.claude/settings.json",
			quiet: "main.go Makefile package.json pyproject.toml scripts/pre-commit hooks/use.ts src/config .gitignore .gitattributes " +
				".github/workflows/ci.yml CLAUDE.md .claude/CLAUDE.md .cursor/rules/a.mdc .envrc.example .git/index lib/x/.git/refs/heads/main ../home/notes",
		},
		"a working folder below the root": {dir: "app", asks: "app/.idea/a.xml app/.cursor/mcp.json .idea/a.xml", quiet: "app/main.go"},
		"links": {
			files: tree{
				".envrc": "-> env/dev", ".idea": "-> ide", ".claude": "-> ai", ".cursor": "-> ai2", "../home/.zshrc": "-> ../work [1]/zshrc",
				".git/hooks/pre-commit": "-> ../../scripts/check",
			},
			asks: "env/dev ide/a.xml ai/settings.json ai2/mcp.json zshrc scripts/check", quiet: "env/other ai/notes.md scripts/build",
		},
		"git's configuration": {
			files: tree{
				".git/config":        "[include]\n\tpath = ../team.ini\n[includeIf \"onbranch:x\"]\n\tpath = ../absent.ini\n[filter \"a\"]\nclean = python tools/clean.py notes.txt",
				"team.ini":           "[include]\npath = team.ini\n[Core]\nHooksPath = \"ci/hooks\" # ours",
				"../home/.gitconfig": "[core]\nhooksPath = .githooks",
			},
			asks: "team.ini absent.ini ci/hooks/pre-push .githooks/pre-commit tools/clean.py", quiet: "ci/run tools/other.py notes.txt",
		},
		"hooks at the root": {files: tree{".git/config": "[core]\nhooksPath = ."}, asks: "pre-commit commit-msg", quiet: "main.go"},
		"a linked worktree": {
			files: tree{".git": "gitdir: ../r/worktrees/w\n", "../r/worktrees/w/commondir": "../..\n", "../r/config": "[core]\nhooksPath = h"},
			asks:  ".git h/pre-commit", quiet: "main.go",
		},
		"a submodule": {
			files: tree{
				".gitmodules": "[submodule \"s\"]\npath = lib/s\n[submodule \"loop\"]\npath = .", "lib/s/.git": "gitdir: ../../.git/modules/s",
				".git/modules/s/config": "[core]\nhooksPath = h",
			},
			asks: "lib/s/.git lib/s/h/pre-commit", quiet: "lib/s/main.go h/pre-commit",
		},
		"a server's script": {
			files: tree{"data.db": "", "docs/a.md": ""}, recipe: server(`['python3', 'tools/s.py', '--db=data.db', 'docs', '.']`),
			asks: "tools/s.py", quiet: "tools/other.py data.db docs/a.md main.go",
		},
		"a server's module":    {recipe: server(`['python3', '-m', 'tools.mcp']`), asks: "tools/mcp.py tools/mcp/__main__.py src/tools/mcp.py", quiet: "tools/a.py"},
		"a server's folder":    {files: tree{"cmd/s/main.go": ""}, recipe: server(`['go', 'run', './cmd/s']`), asks: "cmd/s/main.go", quiet: "cmd/a/main.go"},
		"a server's directory": {files: tree{"s/a": ""}, recipe: server(`['uv', '--directory', 's', 'run', 'main.py']`), asks: "s/main.py", quiet: "s/a"},
		"a server's shell line": {
			files: tree{"bin/s": "#!/bin/sh"}, recipe: server(`['sh', '-c', 'sh bin/s && node ${UNSET:-x}/s.js']`) + "\nenv = ['NODE_OPTIONS=--require=./pre.cjs']",
			asks: "bin/s x/s.js pre.cjs", quiet: "bin/other",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := c.files.workspace(t, c.dir)
			rules := bind(load(t, "permissions.allow = ['write']\n"+c.recipe), w)
			for want, paths := range map[event.Verdict]string{event.Ask: c.asks, event.Allow: c.quiet} {
				for name := range strings.FieldsSeq(paths) {
					path, err := w.Resolve(filepath.Join(w.Root, name))
					must(t, err)
					if got := rules.Judge("write", path.Effects(abi.Write)); got.Verdict != want {
						t.Errorf("%s: %s", name, got)
					}
				}
			}
		})
	}
}
