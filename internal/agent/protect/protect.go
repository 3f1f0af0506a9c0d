// Package protect makes the built-in rules. They keep an agent from changing what
// governs it or what runs outside its sandbox, and from reading credentials.
package protect

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// Agent is what the rules need to know of an agent and its sub-agents.
type Agent struct {
	// Files are the recipe's own, and those that it names.
	Files   []recipe.File
	Servers []recipe.Server
	Dirs    dirs.Dirs
}

// Rules returns the built-in rules for an agent in a workspace.
func Rules(a Agent, w workspace.Workspace, preset rule.Preset) (rules []rule.Rule) {
	add := func(verdict event.Verdict, kind abi.EffectKind, what string, patterns ...string) {
		for _, pattern := range patterns {
			r := rule.Rule{Verdict: verdict, Tool: string(kind), Pattern: pattern, Origin: rule.BuiltIn + what}
			if !slices.Contains(rules, r) {
				rules = append(rules, r)
			}
		}
	}
	// Another Bridle of the same user may keep its files in the usual places.
	places := []dirs.Dirs{a.Dirs}
	for _, find := range []func() (dirs.Dirs, error){dirs.User, dirs.XDG} {
		if d, err := find(); err == nil {
			places = append(places, d)
		}
	}
	for _, d := range places {
		own := []string{literal(w, d.Journal), literal(w, d.Trust), literal(w, d.Checkpoints), literal(w, d.Cache)}
		add(event.Deny, abi.Read, "Bridle's own data", own...)
		add(event.Deny, abi.Write, "Bridle's own data", own...)
	}
	for _, file := range a.Files {
		if file.Policy && file.Path != "" {
			add(event.Deny, abi.Write, "the policy's files", literal(w, file.Path))
		}
	}
	if preset == rule.DangerFullAccess {
		return rules
	}
	add(event.Ask, abi.Read, "credentials", confine.Credentials...)
	for _, kind := range autoruns {
		add(event.Ask, abi.Write, kind.what, kind.patterns(w)...)
	}
	add(event.Ask, abi.Write, "git runs these", gitControls(w)...)
	add(event.Ask, abi.Write, "an MCP server runs these", serverScripts(w, a.Servers)...)
	add(event.Ask, abi.Write, "recipes and guests", RecipeFiles(w, a.Files, places...)...)
	return rules
}

// RecipeFiles returns the patterns of the recipes that govern the agent or could
// come to, and of the files that they name.
func RecipeFiles(w workspace.Workspace, files []recipe.File, places ...dirs.Dirs) []string {
	patterns := []string{"./" + recipe.FileName}
	for _, d := range places {
		patterns = append(patterns, literal(w, d.Recipe))
	}
	for _, file := range files {
		if file.Path != "" {
			patterns = append(patterns, literal(w, file.Path))
		}
	}
	return patterns
}

// literal returns the pattern that matches one absolute path.
func literal(w workspace.Workspace, path string) string { return rule.Literal(w.Name(path)) }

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
