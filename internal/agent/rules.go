package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/protect"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
	"github.com/bridle/bridle/internal/workspace"
)

// Rules binds all that governs the agent under a preset: the policies, the
// recipe's rules, some more, and the built-in ones. A sub-agent gives its
// parent's rules, and gets no more than they permit.
func (a *Agent) Rules(w workspace.Workspace, preset rule.Preset, parent *rule.Set, more ...rule.Rule) *rule.Set {
	r := a.Recipe
	if parent != nil {
		return parent.Narrow(preset, slices.Concat(r.Rules, more, a.Protections(w, preset)))
	}
	preset = r.Policies.Lower(preset)
	rules := slices.Concat(r.Policies.Rules(event.Ask, event.Deny), r.Rules, more, a.Protections(w, preset))
	return r.Policies.Cap(rule.NewSet(w, preset, r.Shell.External, rules))
}

// Protections returns the built-in rules, which package protect makes.
func (a *Agent) Protections(w workspace.Workspace, preset rule.Preset) []rule.Rule {
	subject := protect.Agent{Files: a.root.Recipe.Files, Dirs: a.dirs}
	for each := range a.root.All {
		subject.Servers = append(subject.Servers, each.Recipe.Servers...)
	}
	return protect.Rules(subject, w, preset)
}

// hookSettings are the files in which other agents name their hooks.
var hookSettings = []string{".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".codex/config.toml"}

// ForeignRules binds what governs another agent's calls: the deny and ask
// rules, and no preset. The built-in rules only keep that agent from Bridle's
// data and from changing what governs it, which is read anew for each call.
func (a *Agent) ForeignRules(w workspace.Workspace) *rule.Set {
	r := a.Recipe
	rules := slices.Concat(r.Policies.Rules(event.Ask, event.Deny), r.Rules, a.Protections(w, rule.DangerFullAccess))
	rules = slices.DeleteFunc(rules, func(r rule.Rule) bool { return r.Verdict == event.Allow })
	ask := func(what, pattern string) {
		rules = append(rules, rule.Rule{Verdict: event.Ask, Tool: string(abi.Write), Pattern: pattern, Origin: "built in: " + what})
	}
	for _, pattern := range protect.RecipeFiles(w, a.root.Recipe.Files, a.dirs) {
		ask("recipes and guests", pattern)
	}
	for _, file := range hookSettings {
		ask("the settings of hooks", "./"+file)
		if w.Home != "" {
			ask("the settings of hooks", "~/"+file)
		}
	}
	return rule.NewSet(w, rule.DangerFullAccess, false, rules)
}

// CheckRule checks the tool that a rule names, as loading does for those of the recipe.
func (a *Agent) CheckRule(r rule.Rule, more []*gate.Tool) (warnings []string, err error) {
	return (&recipe.Recipe{Rules: []rule.Rule{r}}).CheckRules(a.toolNames(more))
}

// CheckTool says whether a call names a tool that the agent has, or might get
// from an MCP server or another guest. "http" stands for any request.
func (a *Agent) CheckTool(name string) error {
	if names := append(a.toolNames(nil), string(abi.OpHTTP)); !slices.Contains(names, name) && !strings.Contains(name, "__") {
		return fmt.Errorf("there is no tool %.80q%s; the tools are %s", name, suggest.Hint(name, names), strings.Join(names, ", "))
	}
	return nil
}

// toolNames names the built-in tools, those of all the recipe's agents, and some more.
func (a *Agent) toolNames(more []*gate.Tool) []string {
	for other := range a.root.All {
		more = slices.Concat(more, other.Tools)
	}
	names := BuiltInTools()
	for _, tool := range more {
		names = append(names, tool.Name())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkName says whether a new tool may have the given name.
func checkName(tools []*gate.Tool, name string) error {
	if slices.Contains(BuiltInTools(), name) || slices.ContainsFunc(tools, func(t *gate.Tool) bool { return t.Name() == name }) {
		return fmt.Errorf("the tool name %q is taken; choose another name", name)
	}
	return nil
}
