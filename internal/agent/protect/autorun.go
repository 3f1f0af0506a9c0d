package protect

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// group is some names in one folder, which is "" or ends in a slash.
type group struct {
	folder string
	// names are separated by spaces, and may hold wildcards.
	names string
}

// autorun is what one kind of program runs without being told to, just because
// a person opened a folder, entered it, or committed there. What a person runs on
// purpose, such as a Makefile or a package's scripts, is not of this kind.
type autorun struct {
	what string
	// anywhere holds for each folder of the workspace. The OS sandbox must search
	// for these, so there are few, and each starts with a name that has a dot.
	anywhere []string
	// top holds for the workspace's root and for the working folder.
	top []group
	// home matters where a rule allows writing there, or a link leads into the workspace.
	home []group
}

var autoruns = []autorun{
	{
		what:     "editors run these",
		anywhere: []string{".vscode"},
		top: []group{
			{"", "*.code-workspace .idea .zed .helix .devcontainer .devcontainer.json"},
			{"", ".exrc .vimrc .lvimrc .nvimrc .nvim.lua .lazy.lua .dir-locals.el"},
		},
		home: []group{{"", ".vimrc .vim .emacs .emacs.d .vscode"}, {".config/", "nvim Code zed"}},
	},
	{
		what:     "shells run these",
		anywhere: []string{".envrc"},
		top: []group{
			{"", ".envrc.local .envrc.private .direnv .autoenv .autoenv.zsh .rvmrc mise.toml mise.*.toml .mise.toml .mise.*.toml"},
			{".config/", "mise mise.toml"},
		},
		home: []group{
			{"", ".profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshenv .zprofile .zshrc .zlogin .tmux.conf .ssh"},
			{".config/", "fish direnv mise autostart systemd"},
			{"Library/", "LaunchAgents"},
		},
	},
	{
		what:     "other agents run these",
		anywhere: []string{".mcp.json", ".claude/{settings.json,settings.local.json,hooks}"},
		top: []group{
			{"", ".codex .gemini .qwen .opencode opencode.json opencode.jsonc .pi .continue .amazonq .crush.json crush.json .aider.conf.yml"},
			{".claude/", "agents commands skills plugins"},
			{".cursor/", "mcp.json hooks.json hooks cli.json environment.json"},
			{".windsurf/", "hooks.json"},
			{".roo/", "mcp.json"},
			{".kiro/", "settings hooks"},
			{".clinerules/", "hooks"},
			{".github/", "hooks"},
		},
		home: []group{{"", ".claude .claude.json .codex .gemini .cursor .pi"}, {".config/", "opencode"}},
	},
	{
		what: "version control runs these",
		top:  []group{{".hg/", "hgrc"}, {".sl/", "config"}, {".jj/repo/", "config.toml"}},
	},
	{
		what: "git runs these",
		anywhere: []string{
			".git/{hooks,config,config.worktree,commondir}",
			".git/{modules,worktrees}/**/{hooks,config,config.worktree,commondir}",
		},
		top: []group{
			{"", ".husky .pre-commit-config.yaml .lefthook .lefthook-local lefthook.* .lefthook.* lefthook-local.* .lefthook-local.* .overcommit.yml"},
			{".git/", "hooks config config.worktree commondir"},
		},
	},
}

// patterns returns the rules' patterns for a workspace.
func (a autorun) patterns(w workspace.Workspace) (patterns []string) {
	for _, name := range a.anywhere {
		patterns = append(patterns, "**/"+name)
		first, _, _ := strings.Cut(name, "/")
		if isLink(w, filepath.Join(w.Root, first)) {
			patterns = append(patterns, "./"+name) // only such a pattern follows the link
		}
	}
	for _, g := range a.top {
		patterns = append(patterns, g.patterns(w, w.Root)...)
		if w.Dir != w.Root {
			patterns = append(patterns, g.patterns(w, w.Dir)...)
		}
	}
	for _, g := range a.home {
		if w.Home != "" {
			patterns = append(patterns, g.patterns(w, w.Home)...)
		}
	}
	return patterns
}

// patterns returns one pattern for all the names, and one more for each that is
// a link, which then also covers where the link leads.
func (g group) patterns(w workspace.Workspace, base string) []string {
	folder := filepath.Join(base, g.folder)
	names := strings.Fields(g.names)
	start := strings.TrimSuffix(rule.Literal(w.Name(folder)), "/.")
	if len(names) == 1 {
		return []string{start + "/" + names[0]}
	}
	patterns := []string{start + "/{" + strings.Join(names, ",") + "}"}
	for _, name := range names {
		if path := filepath.Join(folder, name); isLink(w, path) {
			patterns = append(patterns, literal(w, path))
		}
	}
	return patterns
}

func isLink(w workspace.Workspace, path string) bool {
	if w.Past {
		return false
	}
	_, err := os.Readlink(path)
	return err == nil
}
