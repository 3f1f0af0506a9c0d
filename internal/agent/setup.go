package agent

import (
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/version"
	"github.com/bridle/bridle/internal/rule"
)

// Limits returns the restraints of the agent and its sub-agents, for a later [recipe.Recipe.Hold].
func (a *Agent) Limits() event.Limits {
	limits := a.Recipe.Limits()
	inherited := len(a.Guests) - len(a.Recipe.Guests)
	for i, spec := range a.Recipe.Guests {
		if !spec.Audit && len(a.Guests[inherited+i].Manifest.Hooks) > 0 {
			limits.Hooks = append(limits.Hooks, spec.Part())
		}
	}
	if len(a.Children) > 0 {
		limits.Agents = map[string]event.Limits{}
	}
	for _, child := range a.Children {
		limits.Agents[child.Name] = child.Limits()
	}
	return limits
}

// Setup returns what a journal records of the agent, under the rules in force.
func (a *Agent) Setup(rules *rule.Set) event.Setup {
	setup := event.Setup{Version: version.String(), Preset: rules.Preset.String(), Home: rules.Workspace.Home, External: rules.External}
	for _, r := range slices.Concat(a.Recipe.Policies.Rules(event.Ask, event.Deny), a.Recipe.Rules) {
		setup.Rules = append(setup.Rules, event.Rule{Verdict: r.Verdict, Rule: r.String(), Origin: r.Origin})
	}
	for _, file := range a.root.Recipe.Files {
		if file.Policy {
			setup.Policies = append(setup.Policies, event.File{Name: file.Name, SHA256: file.SHA256})
		}
	}
	for _, g := range a.Guests {
		setup.Guests = append(setup.Guests, event.Guest{Name: g.Name, Source: g.Source, SHA256: g.SHA256, Audit: g.Audit, Policy: g.Policy})
	}
	return setup
}
