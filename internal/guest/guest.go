// Package guest puts a recipe's guests to work as hooks, providers and tools,
// and serves their requests within their grants. A guest is a Wasm module or a
// Go value of the application; past loading, nothing tells the two apart.
//
// Start at [Loader.Load], which gives a [Guest]. Each call of one is a visit
// (visit.go), and ops.go answers the requests that the guest makes during it.
package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
	"github.com/bridle/bridle/sandbox"
)

// Handlers are the code of a guest that is a Go value. Those that its manifest does not call for may be nil.
type Handlers struct {
	Manifest abi.Manifest
	Hook     func(context.Context, abi.Hook) (abi.Decision, error)
	Context  func(context.Context, abi.ContextRequest) (abi.ContextReply, error)
	Tool     func(context.Context, abi.ToolCall) (abi.ToolResult, error)
	// ReadOnly names the tools that change nothing. Only an application's own
	// word counts for this.
	ReadOnly []string
}

// code is a guest's code, be it Wasm or Go.
type code struct {
	manifest abi.Manifest
	hook     handler[abi.Hook, abi.Decision]
	context  handler[abi.ContextRequest, abi.ContextReply]
	tool     handler[abi.ToolCall, abi.ToolResult]
	readOnly []string
	wasm     *sandbox.Guest // nil for a Go value
}

type handler[In, Out any] func(context.Context, *visit, In) (Out, error)

// Guest is a loaded guest. Any number of sessions may use it at once.
type Guest struct {
	recipe.Guest
	Manifest abi.Manifest
	// Tools are named as the model knows them. They can be judged, and run only
	// through [Session.Tools].
	Tools []*gate.Tool

	code code
	// grantRules holds the read and http grants as allow rules.
	grantRules []rule.Rule
}

// These bound what one guest adds to every request.
const (
	maxTools    = 128
	maxSections = 128
)

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// newGuest checks what a guest says of itself.
func newGuest(spec recipe.Guest, code code) (*Guest, error) {
	g := &Guest{Guest: spec, Manifest: code.manifest, code: code}
	if g.Manifest.ABI != abi.Version {
		return nil, fmt.Errorf("it speaks ABI version %d, and this version of Bridle speaks %d", g.Manifest.ABI, abi.Version)
	}
	known := hook.Events()
	for _, e := range g.Manifest.Hooks {
		if !slices.Contains(known, string(e)) {
			return nil, fmt.Errorf("it hooks the unknown event %.40q%s", e, suggest.Hint(string(e), known))
		}
	}
	if r := g.Manifest.Refresh; r != abi.EachTurn && r != abi.OnChange && r != abi.EachStep {
		return nil, fmt.Errorf(`its refresh is %.40q; it can be "step" or "change", or left out`, r)
	}
	if g.Audit {
		g.Manifest.Sections = nil // the model is to read nothing of a guest on trial
	}
	if len(g.Manifest.Tools) > maxTools || len(g.Manifest.Sections) > maxSections {
		return nil, fmt.Errorf("it has more than %d tools or %d sections", maxTools, maxSections)
	}
	for i, spec := range g.Manifest.Tools {
		if slices.ContainsFunc(g.Manifest.Tools[:i], func(other abi.ToolSpec) bool { return other.Name == spec.Name }) {
			return nil, fmt.Errorf("it has two tools named %q", spec.Name)
		}
		tool, err := g.newTool(spec)
		if err != nil {
			return nil, err
		}
		g.Tools = append(g.Tools, tool)
	}
	for kind, patterns := range map[abi.EffectKind][]string{abi.Read: spec.Grants.Read, abi.HTTP: spec.Grants.HTTP} {
		for _, pattern := range patterns {
			g.grantRules = append(g.grantRules, allow(kind, pattern))
		}
	}
	return g, nil
}

func (g *Guest) newTool(spec abi.ToolSpec) (*gate.Tool, error) {
	name := spec.Name
	if owner := cmp.Or(g.FirstName, g.Name); name != owner {
		spec.Name = owner + "__" + name
	}
	if name == "" || len(spec.Name) > 64 || !toolName.MatchString(spec.Name) {
		return nil, fmt.Errorf("the tool name %.80q must be 1 to 64 letters, digits, - or _", spec.Name)
	}
	traits := gate.Traits{ReadOnly: slices.Contains(g.code.readOnly, name), Guest: g.Name}
	return gate.NewTool(spec, traits, func(*rule.Set, json.RawMessage) (gate.Plan, error) { return gate.Plan{}, nil })
}

// Missing lists the grants that the guest says it needs and does not have, as
// a recipe would spell them.
func (g *Guest) Missing() []string {
	need, has := g.Manifest.Needs, g.Grants
	var missing []string
	flag := func(name string, needed, granted bool) {
		if needed && !granted {
			missing = append(missing, name+" = true")
		}
	}
	list := func(name string, needed, granted []string) {
		if len(needed) > 0 && len(granted) == 0 {
			spelt, _ := json.Marshal(needed) // strings always encode
			missing = append(missing, name+" = "+string(spelt))
		}
	}
	flag("rewrite", need.Rewrite, has.Rewrite)
	flag("state", need.State, has.State)
	flag("clock", need.Clock, has.Clock)
	flag("prompt", need.Prompt || len(g.Manifest.Sections) > 0, has.Prompt)
	flag("git", need.Git, has.Git)
	flag("tmux", need.Tmux, has.Tmux)
	flag("sessions", need.Sessions, has.Sessions)
	flag("memory", need.Memory, has.Memory)
	list("read", need.Read, has.Read)
	list("http", need.HTTP, has.HTTP)
	list("tools", need.Tools, has.Tools)
	list("env", need.Env, has.Env)
	return missing
}
