package guest

import (
	"context"
	"encoding/json"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
)

// Session is what guests can reach of the session that calls them. Sessions
// share their guests, so each binds the guests' hooks and tools to its own.
type Session struct {
	ID    string
	Rules func() *rule.Set
	Hooks *hook.Chain
	State *fold.State
	// Store holds the other sessions.
	Store *journal.Store
	// Propose, if set, stores a guest's text as a candidate memory, and returns its ID.
	Propose func(ctx context.Context, guest, text string) (string, error)
	// Log, if set, gets the lines of guests' logs. They are not journaled, since a
	// hook may log what it is about to redact.
	Log func(guest, text string)
	// Warn, if set, tells the user of a fault in a file that a guest has read.
	Warn func(event.Notice)
	// OnRun, if set, is told of each run of a guest.
	OnRun func(Run)
}

// Hook returns a guest in its role as one of the session's hooks.
func (s *Session) Hook(g *Guest) hook.Hook { return s.hookFrom(g, nil) }

// hookFrom is Hook with the given state in place of the session's, unless that is nil.
func (s *Session) hookFrom(g *Guest, state map[string]json.RawMessage) hook.Hook {
	call := func(ctx context.Context, ev abi.Hook) (abi.Decision, []event.GuestState, error) {
		v := s.newVisit(g, nil)
		v.hook, v.earlier = true, state
		decision, err := timed(ctx, v, Run{Role: "hook", Name: string(ev.Event), CallID: ev.CallID}, g.code.hook, ev)
		return decision, v.changes(), err
	}
	return hook.Hook{
		Name: g.Name, Events: g.Manifest.Hooks, Audit: g.Audit, Skip: g.OnError == "skip", Rewrite: g.Grants.Rewrite,
		Builtin: g.Builtin != "", Rank: g.Rank, Call: call,
		From: func(state map[string]json.RawMessage) hook.Hook { return s.hookFrom(g, state) },
	}
}

// Tools returns a guest's tools, to run in the session.
func (s *Session) Tools(g *Guest) (tools []*gate.Tool) {
	for i, tool := range g.Tools {
		name := g.Manifest.Tools[i].Name
		tools = append(tools, tool.WithPlanner(func(_ *rule.Set, args json.RawMessage) (gate.Plan, error) {
			// A Wasm guest changes files only through the gate. An application's code can do anything.
			return gate.Plan{Opaque: g.Component != "" && !tool.ReadOnly, Run: func(ctx context.Context) abi.ToolResult {
				result, err := s.RunTool(ctx, g, abi.ToolCall{Name: name, Args: args}, nil)
				if err != nil {
					return abi.ToolResult{Content: "The tool failed: " + err.Error(), IsError: true}
				}
				return result
			}}, nil
		}))
	}
	return tools
}

// RunTool runs one of a guest's tools from within a call that has passed the gate.
// If mayCall is set, it is asked before each call that the guest makes, in place
// of the guest's tools grant.
func (s *Session) RunTool(ctx context.Context, g *Guest, call abi.ToolCall, mayCall func(tool string) error) (abi.ToolResult, error) {
	v := s.newVisit(g, gate.Current(ctx).Gate)
	v.mayCall = mayCall
	result, err := timed(ctx, v, Run{Role: "tool", Name: call.Name}, g.code.tool, call)
	if err != nil {
		return result, err
	}
	return result, s.Hooks.Keep(v.changes())
}

// Provide asks a provider for context. Its reads and calls pass the given gate.
// The files that it looks at are added to watch, unless that is nil.
func (s *Session) Provide(ctx context.Context, g *Guest, through *gate.Gate, request abi.ContextRequest, watch Watch) ([]abi.Item, error) {
	v := s.newVisit(g, through)
	v.watch = watch
	reply, err := timed(ctx, v, Run{Role: "provider"}, g.code.context, request)
	if err != nil {
		return nil, err
	}
	return reply.Items, s.Hooks.Keep(v.changes())
}
