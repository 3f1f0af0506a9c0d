package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/context/compact"
	"github.com/bridle/bridle/internal/context/skill"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/workspace"
)

// Component is a guest that is a Go value. It takes the same messages as a Wasm
// guest, in the recipe's order, under the same mode, on_error and grants. Every
// field is optional.
//
// Its functions get the context of the call that caused them, and may be called
// by several sessions at once. One that panics, or outlasts that context or a
// time limit in the recipe, has failed.
type Component struct {
	// Hooks holds a hook for each event that the component wants to hear of.
	Hooks map[abi.Event]Hook
	// Provider gives context, as often as Refresh says.
	Provider func(context.Context, abi.ContextRequest) ([]abi.Item, error)
	Refresh  abi.Refresh
	// Tools are offered as GUEST__TOOL, or as GUEST where the names are the same.
	Tools []Tool
	// Sections join the system text, given the prompt grant.
	Sections []abi.Section
	// Approver is asked after the session's own approvers.
	Approver Approver
	// Spill is asked about each new result, Prune about old ones when the window
	// fills, and Compact for the summary, each in place of the built-in strategy.
	// What they return meets pre_context. Of two guests with the same strategy, the
	// later counts.
	Spill, Prune Shortener
	Compact      Compactor
}

// Hook decides on an event. An error is no answer: it blocks, unless the event
// is only observed or the recipe has on_error = "skip".
type Hook func(context.Context, abi.Hook) (abi.Decision, error)

// Shortener returns what the model is to read in place of a result. Text that
// is not shorter leaves the result as it is; an error leaves it to the built-in
// strategy. With id, the model can read the original through read_spill.
type Shortener func(ctx context.Context, id int64, result event.ToolResult) (string, error)

// Compactor writes the summary of a session's oldest messages, which it gets as
// the model sees them, and with a zero Time. An error compacts nothing.
type Compactor func(ctx context.Context, messages []event.Event) (string, error)

// Tool is a tool of the application's. Its calls pass the gate, where rules can
// name it; what it then does is the application's own affair.
type Tool struct {
	Name, Description string
	// InputSchema is the JSON Schema of an object. Empty means any object.
	InputSchema json.RawMessage
	// ReadOnly lets calls run side by side with other reads.
	ReadOnly bool
	// Run gets valid arguments. The model reads its result, or its error.
	Run func(ctx context.Context, args json.RawMessage) (string, error)
}

// check refuses what would otherwise fail only at its first use.
func (c Component) check() error {
	for name, hook := range c.Hooks {
		if hook == nil {
			return fmt.Errorf("its %s hook is nil", name)
		}
	}
	for _, tool := range c.Tools {
		if tool.Run == nil {
			return fmt.Errorf("tool %q has no Run", tool.Name)
		}
	}
	return nil
}

func (c Component) handlers() guest.Handlers {
	hooks, tools := maps.Clone(c.Hooks), map[string]Tool{}
	code := guest.Handlers{
		Manifest: abi.Manifest{
			ABI: abi.Version, Hooks: slices.Sorted(maps.Keys(hooks)),
			Context: c.Provider != nil, Refresh: c.Refresh, Sections: c.Sections,
		},
		Hook: func(ctx context.Context, ev abi.Hook) (abi.Decision, error) { return hooks[ev.Event](ctx, ev) },
		Context: func(ctx context.Context, request abi.ContextRequest) (abi.ContextReply, error) {
			request.Touched = slices.Clone(request.Touched)
			items, err := c.Provider(ctx, request)
			return abi.ContextReply{Items: items}, err
		},
		Tool: func(ctx context.Context, call abi.ToolCall) (abi.ToolResult, error) {
			content, err := tools[call.Name].Run(ctx, call.Args)
			return abi.ToolResult{Content: content}, err
		},
	}
	for _, tool := range c.Tools {
		tools[tool.Name] = tool
		code.Manifest.Tools = append(code.Manifest.Tools, abi.ToolSpec{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema})
		if tool.ReadOnly {
			code.ReadOnly = append(code.ReadOnly, tool.Name)
		}
	}
	return code
}

// takeComponents gathers what the recipe's components do beside being guests, and
// warns of those that the recipe leaves out.
func (h *Host) takeComponents(components map[string]Component) {
	guests := h.runtime.Agent.Recipe.Guests
	for _, g := range guests {
		if approver := components[g.Component].Approver; approver != nil && g.Component != "" {
			h.runtime.Approvers = append(h.runtime.Approvers, approver.decide)
		}
	}
	h.runtime.Strategies = strategies(guests, components)

	unused := maps.Clone(components)
	for a := range h.runtime.Agent.All {
		for _, g := range a.Guests {
			delete(unused, g.Component)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		h.warnings = append(h.warnings, fmt.Sprintf(`component %q takes no part: the recipe has no [[guest]] with source = "host:%s"`, name, name))
	}
}

// strategies returns those of the recipe's components. Of two, the later counts.
func strategies(guests []recipe.Guest, components map[string]Component) (p compact.Strategies) {
	for _, g := range guests {
		c := components[g.Component]
		if g.Component == "" || g.Audit {
			continue
		}
		if c.Spill != nil {
			p.Spill = c.Spill.within(g)
		}
		if c.Prune != nil {
			p.Prune = c.Prune.within(g)
		}
		if c.Compact != nil {
			p.Summarise = func(ctx context.Context, messages []event.Event) (string, error) {
				return safecall.Guest(ctx, g.Name, g.Limits.Time, func(ctx context.Context) (string, error) { return c.Compact(ctx, messages) })
			}
		}
	}
	return p
}

func (shorten Shortener) within(g recipe.Guest) Shortener {
	return func(ctx context.Context, id int64, result event.ToolResult) (string, error) {
		return safecall.Guest(ctx, g.Name, g.Limits.Time, func(ctx context.Context) (string, error) { return shorten(ctx, id, result) })
	}
}

// Skill is a skill that the application gives. It takes the place of any with
// the same name in a folder, and stays when context is isolated.
type Skill struct {
	// Name and Description are all that the model sees until it loads Body.
	Name, Description, Body string
	// Dir, if set, holds files that may be read once the skill is loaded.
	Dir string
	// Agent names the sub-agent that has the skill. Empty means the main agent.
	Agent string
}

// check returns the skill as package skill takes it, unless one of the others has its name.
func (g Skill) check(others []skill.Skill) (s skill.Skill, err error) {
	s = skill.Skill{Name: g.Name, Description: g.Description, Body: g.Body}
	if slices.ContainsFunc(others, func(o skill.Skill) bool { return o.Name == s.Name }) {
		return s, errors.New("it is given twice")
	}
	if err := s.Check(); err != nil || g.Dir == "" {
		return s, err
	}
	if info, err := os.Stat(g.Dir); err != nil || !info.IsDir() {
		return s, fmt.Errorf("there is no folder %s", g.Dir)
	}
	s.Dir, err = filepath.Abs(g.Dir)
	if err == nil {
		s.Dir, err = workspace.Real(s.Dir)
	}
	return s, err
}

// takeSkills checks the application's skills, and gives each to its agent.
func (h *Host) takeSkills(given []Skill) error {
	h.runtime.Skills = map[string][]skill.Skill{}
	agents := slices.Collect(h.runtime.Agent.All)
	for _, g := range given {
		s, err := g.check(h.runtime.Skills[g.Agent])
		if err != nil {
			return fmt.Errorf("skill %q: %w", g.Name, err)
		}
		if !slices.ContainsFunc(agents, func(a *agent.Agent) bool { return a.Name == g.Agent }) {
			h.warnings = append(h.warnings, fmt.Sprintf("skill %q takes no part: the recipe has no [[agent]] named %q", g.Name, g.Agent))
		}
		h.runtime.Skills[g.Agent] = append(h.runtime.Skills[g.Agent], s)
	}
	return nil
}
