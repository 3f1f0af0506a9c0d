package protect

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/gitconfig"
)

// gitControls returns the patterns of what git would run, as far as only a look at
// the repository and its configuration can tell. The rest of .git stays open, or no
// command could commit.
func gitControls(w workspace.Workspace) []string {
	if w.Past {
		return nil
	}
	g := gitSurvey{w: w}
	g.checkout(w.Root)
	return g.patterns
}

type gitSurvey struct {
	w        workspace.Workspace
	patterns []string
	// checkouts and configs have been visited. The second is for one checkout.
	checkouts, configs []string
}

// maxSurveyed bounds the checkouts, and the files of configuration of each.
const maxSurveyed = 256

func (g *gitSurvey) add(path string) { g.patterns = append(g.patterns, literal(g.w, path)) }

// checkout surveys the repository that is checked out at top, and its submodules.
func (g *gitSurvey) checkout(top string) {
	if slices.Contains(g.checkouts, top) || len(g.checkouts) == maxSurveyed {
		return
	}
	g.checkouts = append(g.checkouts, top)
	g.configs = nil
	for _, path := range userGitConfigs(g.w.Home) {
		g.config(top, path)
	}
	own := filepath.Join(top, ".git")
	if named := workspace.GitPointer(own); named != "" {
		g.add(own) // it says where the rest is
		own = named
	}
	common := cmp.Or(workspace.GitPointer(filepath.Join(own, "commondir")), own)
	g.config(top, filepath.Join(common, "config"))
	g.config(top, filepath.Join(own, "config.worktree"))
	g.hooks(filepath.Join(common, "hooks"))
	for key, value := range gitconfig.Settings(workspace.ReadSmall(filepath.Join(top, ".gitmodules"))) {
		if sub := g.w.From(top, value); key == "submodule.path" && workspace.Within(top, sub) {
			g.checkout(sub)
		}
	}
}

func userGitConfigs(home string) []string {
	paths := []string{cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"), os.Getenv("GIT_CONFIG_GLOBAL")}
	if home != "" {
		xdg := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
		paths = append(paths, filepath.Join(xdg, "git", "config"), filepath.Join(home, ".gitconfig"))
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// config surveys a file of configuration and those that it includes. It takes every
// include and every value, since a condition may come to hold, or a later value go.
func (g *gitSurvey) config(top, path string) {
	if slices.Contains(g.configs, path) || len(g.configs) == maxSurveyed || path == os.DevNull {
		return
	}
	g.configs = append(g.configs, path)
	g.add(path)
	for key, value := range gitconfig.Settings(workspace.ReadSmall(path)) {
		switch {
		case value == "" || value == os.DevNull:
		case key == "include.path", key == "includeif.path":
			g.config(top, g.w.From(filepath.Dir(path), value))
		case key == "core.hookspath":
			g.hooks(g.w.From(top, value))
		case slices.Contains(gitCommands, key):
			for _, script := range scriptsOf(g.w, top, []string{strings.TrimPrefix(value, "!")}) {
				g.add(script)
			}
		}
	}
}

// gitCommands are the settings that name a command which git runs in passing.
var gitCommands = []string{
	"core.fsmonitor", "core.editor", "core.pager", "core.sshcommand", "core.askpass", "sequence.editor", "credential.helper", "gpg.program",
	"filter.clean", "filter.smudge", "filter.process", "diff.external", "diff.command", "diff.textconv", "merge.driver", "hook.command",
}

// hookNames matches the names of git's hooks.
const hookNames = "{pre-*,post-*,*-msg,update,proc-receive,push-to-checkout,reference-transaction,sendemail-validate,fsmonitor-watchman}"

// hooks protects a folder of hooks, and the scripts that links in it lead to.
func (g *gitSurvey) hooks(dir string) {
	if workspace.Within(dir, g.w.Root) { // all of it would be all of the workspace
		g.patterns = append(g.patterns, literal(g.w, dir)+"/"+hookNames)
		return
	}
	g.add(dir)
	entries, _ := os.ReadDir(dir + "/") // with the slash, it cannot wait on a pipe
	for _, entry := range entries {
		if entry.Type() == os.ModeSymlink {
			g.add(filepath.Join(dir, entry.Name()))
		}
	}
}
