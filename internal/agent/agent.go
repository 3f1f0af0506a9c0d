// Package agent makes a recipe ready to run, and opens its sessions. An [Agent] is a
// loaded recipe. A [Runtime] opens each [Session] of it, which joins a journal, the
// hooks, the permissions and the features to a loop.
//
// features.go has the one list of what a session can do.
package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/base/version"
	"github.com/bridle/bridle/internal/context/compact"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/tools/program"
)

// Agent is what all sessions of one recipe share. It never changes.
type Agent struct {
	// Name and Description are empty but for a sub-agent.
	Name, Description string
	Recipe            *recipe.Recipe
	// Guests start with those that a sub-agent inherits.
	Guests []*guest.Guest
	// Tools are for judging calls that will not run. Sessions make their own.
	Tools    []*gate.Tool
	Children []*Agent
	// Warnings are for the user, and include the recipe's and the children's.
	Warnings []string

	root     *Agent
	dirs     dirs.Dirs
	programs *program.Engine
	// model is nil unless a [Runtime] has loaded the agent.
	model *model.Endpoint
}

// Load loads a recipe, with all its sub-agents.
func Load(ctx context.Context, r *recipe.Recipe, loader guest.Loader, places dirs.Dirs) (*Agent, error) {
	root := &Agent{Recipe: r, dirs: places}
	root.root = root
	if err := root.load(ctx, loader, nil); err != nil {
		return nil, err
	}
	for a := range root.All {
		warnings, err := a.Recipe.CheckRules(a.toolNames(nil))
		if err != nil {
			return nil, err
		}
		for _, warning := range slices.Concat(a.Recipe.Warnings, a.Warnings, warnings) {
			if !slices.Contains(root.Warnings, warning) {
				root.Warnings = append(root.Warnings, warning)
			}
		}
	}
	return root, nil
}

// load loads the agent's own guests side by side, and then its children.
func (a *Agent) load(ctx context.Context, loader guest.Loader, inherited []*guest.Guest) error {
	own, errs := make([]*guest.Guest, len(a.Recipe.Guests)), make([]error, len(a.Recipe.Guests))
	var loading sync.WaitGroup
	for i, spec := range a.Recipe.Guests {
		loading.Go(func() { own[i], errs[i] = loader.Load(ctx, spec) })
	}
	loading.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	a.Guests = slices.Concat(inherited, own)
	a.programs = program.NewEngine(loader, a.Recipe.Program)
	a.Tools = []*gate.Tool{new(compact.Keeper).Tool(), a.programs.Tool(nil)}
	for _, g := range a.Guests {
		for _, tool := range g.Tools {
			if err := checkName(a.Tools, tool.Name()); err != nil {
				return fmt.Errorf("%s: guest %q: %w", g.Origin, g.Name, err)
			}
			a.Tools = append(a.Tools, tool)
		}
		if missing := g.Missing(); len(missing) > 0 {
			a.Warnings = append(a.Warnings, fmt.Sprintf("%s: guest %q says that it needs grants that it lacks: %s",
				g.Origin, g.Name, strings.Join(missing, ", ")))
		}
	}
	for _, spec := range a.Recipe.Agents {
		child := &Agent{Name: spec.Name, Description: spec.Description, Recipe: spec.Recipe, root: a.root, dirs: a.dirs}
		if err := child.load(ctx, loader, a.Guests); err != nil {
			return err
		}
		a.Children = append(a.Children, child)
	}
	return nil
}

// providers returns the guests that may be asked for context. A sub-agent that
// wants no found instructions does not get them from its parent either.
func (a *Agent) providers() []*guest.Guest {
	if c := a.Recipe.Context; c.Instructions && !c.Isolated {
		return a.Guests
	}
	return slices.DeleteFunc(slices.Clone(a.Guests), func(g *guest.Guest) bool { return g.IsDefault() && g.Builtin == "instructions" })
}

// All yields the agent and every agent below it.
func (a *Agent) All(yield func(*Agent) bool) {
	for queue := []*Agent{a}; len(queue) > 0 && yield(queue[0]); {
		queue = append(queue[1:], queue[0].Children...)
	}
}

// secrets names the variables that no command gets.
func (a *Agent) secrets() []string {
	names := []string{
		"OPENAI_API_KEY", "OTEL_EXPORTER_OTLP_HEADERS",
		"OTEL_EXPORTER_OTLP_TRACES_HEADERS", "OTEL_EXPORTER_OTLP_METRICS_HEADERS", "OTEL_EXPORTER_OTLP_LOGS_HEADERS",
	}
	for other := range a.root.All {
		names = append(names, other.Recipe.Model.Variables()...)
		if name := other.Recipe.Retrieval.Embeddings.APIKeyEnv; name != "" {
			names = append(names, name)
		}
		names = append(names, other.Recipe.Shell.Withheld...)
		for _, g := range other.Recipe.Guests {
			for _, c := range g.Credentials {
				names = append(names, c.Env)
			}
		}
	}
	return names
}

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
