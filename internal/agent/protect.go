package agent

import (
	"github.com/bridle/bridle/internal/agent/protect"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// Protections returns the built-in rules, which package protect makes.
func (a *Agent) Protections(w workspace.Workspace, preset rule.Preset) []rule.Rule {
	subject := protect.Agent{Files: a.root.Recipe.Files, Dirs: a.dirs}
	for each := range a.root.All {
		subject.Servers = append(subject.Servers, each.Recipe.Servers...)
	}
	return protect.Rules(subject, w, preset)
}

func (a *Agent) recipeFiles(w workspace.Workspace, places ...dirs.Dirs) []string {
	return protect.RecipeFiles(w, a.root.Recipe.Files, places...)
}
