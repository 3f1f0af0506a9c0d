// Package protect makes the built-in rules. They keep an agent from changing what
// governs it or what runs outside its sandbox, and from reading credentials.
package protect

import (
	"slices"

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
		own := []string{literal(w, d.Journal), literal(w, d.Trust), literal(w, d.Cache)}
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
