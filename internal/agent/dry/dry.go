// Package dry takes calls and events through the real gate and the real hooks,
// with no model, and runs no tool. Policy tests, backtests and the judging of
// other agents' calls stand on it.
package dry

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/tools/files"
	"github.com/bridle/bridle/internal/tools/shell"
)

// Options configure a [Session].
type Options struct {
	Rules *rule.Set
	// Log and State are a stored session's, and State is folded from Log. Without
	// them, the hooks' state is kept in memory and nothing else is kept.
	Log   *journal.Log
	State *fold.State
	// Hooks run after the agent's.
	Hooks []hook.Hook
	// Parent is the session that started a sub-agent. The hooks that they share
	// share their state.
	Parent *Session
	// Foreign says that the calls are another agent's, which run with no checkpoints.
	Foreign bool
	// OnStep is shown each call's way through the gate, and OnLog the guests' logs.
	OnStep func(gate.Step)
	OnLog  func(guest, text string)
}

// Session is a series of calls and events, over which hooks keep their state.
// Nobody answers an ask, and there is no budget. It is for one goroutine.
type Session struct {
	// Chain fires any event but pre_tool_use, and screens texts.
	*hook.Chain
	// Rules may be replaced between calls.
	Rules *rule.Set
	// Step is the step of the turn, as hooks are told.
	Step int

	agent  *agent.Agent
	gate   gate.Gate
	guests guest.Session
}

// Open returns a session with an agent's tools and hooks. It fires no event.
func Open(a *agent.Agent, o Options) *Session {
	if o.Log == nil {
		o.State = new(fold.State)
		o.State.Apply(event.Event{Data: event.SessionStart{Workspace: o.Rules.Workspace.Root, Dir: o.Rules.Workspace.Dir, Agent: a.Name}})
		o.Log = journal.Scratch(func(e event.Event) {
			switch e.Data.(type) {
			case event.SessionStart, event.TurnStart, event.GuestState:
				o.State.Apply(e)
			}
		})
	}
	s := &Session{Rules: o.Rules, agent: a}
	s.guests = guest.Session{ID: o.Log.ID(), Rules: func() *rule.Set { return s.Rules }, State: o.State, Log: o.OnLog}
	hooks := make([]hook.Hook, len(a.Guests))
	for i, g := range a.Guests {
		hooks[i] = s.withStep(s.guests.Hook(g))
	}
	s.Chain = hook.NewChain(append(hooks, o.Hooks...), o.Log, o.State)
	s.guests.Hooks = s.Chain
	s.gate = gate.Gate{
		Tools: slices.Concat(files.Tools(o.State), a.Tools, []*gate.Tool{shellTool()}), Rules: s.guests.Rules,
		Hooks: s.Chain, Budget: func() error { return nil }, Log: o.Log, OnStep: o.OnStep,
	}
	if !o.Foreign {
		s.gate.Watcher = assumed{}
	}
	if o.Parent != nil {
		s.Inherit(o.Parent.Chain)
	}
	return s
}

// withStep has a hook told of the session's Step.
func (s *Session) withStep(h hook.Hook) hook.Hook {
	call, from := h.Call, h.From
	h.Call = func(ctx context.Context, ev abi.Hook) (abi.Decision, []event.GuestState, error) {
		ev.Step = max(ev.Step, s.Step)
		return call(ctx, ev)
	}
	h.From = func(state map[string]json.RawMessage) hook.Hook { return s.withStep(from(state)) }
	return h
}

// assumed stands for checkpoints that can always be made.
type assumed struct{ gate.Watcher }

func (assumed) Checkpoint(context.Context, gate.Plan) error { return nil }
func (assumed) Whole(context.Context, bool) bool            { return true }

// Judge returns the gate's decision on a call. A tool that the agent lacks, such
// as an MCP server's, takes any object and has no effects.
func (s *Session) Judge(ctx context.Context, call gate.Call) (gate.Decision, error) {
	if tool := s.Tool(call.Tool); call.Op == nil && !slices.Contains(s.gate.Tools, tool) {
		call.Op = tool
	}
	if call.Command != "" {
		return s.judgeConnection(ctx, call)
	}
	return s.gate.Judge(ctx, call)
}

// Tool returns the agent's tool of that name, or else one that takes any object.
// But "http" is a request, with a method and a url.
func (s *Session) Tool(name string) *gate.Tool {
	if i := slices.IndexFunc(s.gate.Tools, func(t *gate.Tool) bool { return t.Name() == name }); i >= 0 {
		return s.gate.Tools[i]
	}
	if name == string(abi.OpHTTP) {
		return requestTool()
	}
	if IsOpaque(name) {
		return opaqueStandIn()
	}
	return standIn()
}

// IsOpaque reports whether the tool of some name has plans that are [gate.Plan.Opaque].
func IsOpaque(tool string) bool { return tool == "shell" || strings.HasPrefix(tool, rule.MCPPrefix) }

// Finish closes a call that was let through, as if it had run with this result.
func (s *Session) Finish(ctx context.Context, call gate.Call, d gate.Decision, result abi.ToolResult) (hook.Outcome, error) {
	return s.gate.Finish(ctx, call, d, result)
}

// BeginTurn counts one more turn, as hooks are told.
func (s *Session) BeginTurn() error {
	return s.gate.Log.Append(event.TurnStart{Turn: s.guests.State.Meter().Turns + 1})
}

// These tools hold nothing of a session, so all sessions share them.
var (
	shellTool     = sync.OnceValue(shell.Dry)
	standIn       = lazyTool("", `{"type":"object"}`, func(*rule.Set, json.RawMessage) (gate.Plan, error) { return gate.Plan{}, nil })
	opaqueStandIn = lazyTool("", `{"type":"object"}`, func(*rule.Set, json.RawMessage) (gate.Plan, error) { return gate.Plan{Opaque: true}, nil })
	// requestTool stands for a request that was made elsewhere: by a guest in a
	// stored session, or by another agent.
	requestTool = lazyTool(string(abi.OpHTTP),
		`{"type":"object","properties":{"method":{"type":"string"},"url":{"type":"string"}},"required":["method","url"]}`, planRequest)
)

// lazyTool compiles a tool's schema at its first use. Unlike that of a [gate.BuiltIn],
// the schema can leave room for keys that Args lacks.
func lazyTool[Args any](name, schema string, plan gate.Planner[Args]) func() *gate.Tool {
	return sync.OnceValue(func() *gate.Tool {
		tool, _ := gate.NewTool(abi.ToolSpec{Name: name, InputSchema: json.RawMessage(schema)}, gate.Traits{}, plan) // both schemas are valid
		return tool
	})
}

func planRequest(_ *rule.Set, args struct{ Method, URL string }) (gate.Plan, error) {
	u, err := url.Parse(args.URL)
	// Clients differ on what such a host, or a login before it, stands for.
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" ||
		strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII }) {
		return gate.Plan{}, errors.New("the URL must start with http:// or https:// and a host in ASCII, with no user name")
	}
	return gate.Plan{Effects: []abi.Effect{{Kind: abi.HTTP, Method: args.Method, URL: u.String()}}}, nil
}
