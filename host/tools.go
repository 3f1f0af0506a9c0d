package host

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/loop"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// Call is a call that the application makes.
type Call struct {
	Tool string
	Args json.RawMessage
	// Approved says that the application has approved the call itself. That
	// skips only the asking: deny rules, hooks and budgets still hold, and the
	// journal says who approved. If a hook rewrites the call, the approvers are
	// asked all the same.
	Approved bool
	// OnProgress, if set, gets what the call and those within it report, in place
	// of the session's. It may be called from several goroutines at once.
	OnProgress func(text string)
}

// CallTool takes a call through the gate and runs it. The model sees neither
// the call nor its result. A refusal or a tool's failure is a result, not an
// error. With the context of one of the session's own tools, the call is nested
// in that tool's, and bound by the rules of the sub-agent that used the tool, if
// one did. With the context of a hook, it fails.
//
// Between turns, the budget of a turn bounds a call and all that it leads to.
func (s *Session) CallTool(ctx context.Context, call Call) (event.ToolResult, error) {
	return s.inner.CallTool(ctx, gate.Call{Tool: call.Tool, Args: call.Args, Caller: "application", Approved: call.Approved}, call.OnProgress)
}

// AddTool offers one more tool, under its own name, from the next turn on. It
// lasts until the session is closed. A name that is taken is an error.
func (s *Session) AddTool(tool Tool) error {
	given := Component{Tools: []Tool{tool}}
	if err := given.check(); err != nil {
		return err
	}
	return s.inner.AddTool(tool.Name, given.handlers())
}

// RemoveTool withdraws a tool, unless it is an MCP server's, from the next turn on.
func (s *Session) RemoveTool(name string) error {
	return s.inner.RemoveTool(name)
}

// ToolInfo describes a tool that a session has.
type ToolInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// InputSchema is the JSON Schema of its arguments.
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
	// Source is "built in", a guest's name, or mcp:SERVER.
	Source string `json:"source"`
	// Finding is the best that the rules leave for its calls; their effects and
	// the hooks can make it graver. A tool that is denied is not offered.
	Finding event.Finding `json:"finding"`
}

func toolInfo(tool *gate.Tool, rules *rule.Set) ToolInfo {
	spec := tool.Spec()
	return ToolInfo{spec.Name, spec.Description, spec.InputSchema, cmp.Or(tool.Guest, "built in"), tool.Judge(rules)}
}

// Tools lists the session's tools as they are now, and as a model may read of
// them: their texts have met the pre_context hooks, and a tool that is denied
// has no description and no schema. It waits for MCP servers to start.
func (s *Session) Tools(ctx context.Context) (tools []ToolInfo, err error) {
	err = s.inner.Do(ctx, func(ctx context.Context) error {
		screen := loop.Screen{Hooks: s.inner.Hooks}
		for _, tool := range s.inner.NewTurn(ctx).Gate.Tools {
			info := toolInfo(tool, s.inner.Rules())
			var spec abi.ToolSpec
			if info.Finding.Verdict != event.Deny {
				spec, err = screen.Tool(ctx, tool)
			}
			if err != nil {
				return err
			}
			info.Description, info.InputSchema = spec.Description, spec.InputSchema
			tools = append(tools, info)
		}
		return cmp.Or(s.inner.Log.Sync(), context.Cause(ctx))
	})
	return tools, err
}

// Tools lists the tools that a new session would have, and warns of what it
// would lack. It starts the recipe's MCP servers to ask them, and stores nothing.
func (h *Host) Tools(ctx context.Context, opts SessionOptions) (tools []ToolInfo, warnings []event.Notice, err error) {
	turn, err := h.runtime.PreviewTurn(ctx, opts.forRuntime())
	if turn == nil {
		return nil, nil, err
	}
	return convert(turn.Gate.Tools, func(tool *gate.Tool) ToolInfo { return toolInfo(tool, turn.Gate.Rules()) }), turn.Warnings, err
}

// MCPServer describes an MCP server. It has a Command or a URL. Unlike in a recipe,
// every value is used as it is: ${NAME} stands for nothing.
//
// A command runs in the OS sandbox, under the session's rules, and can also read its own
// program and what its arguments name. Where no sandbox works, it does not start.
type MCPServer struct {
	// Name becomes part of its tools' names, mcp__NAME__TOOL. It has up to 40
	// letters, digits, - and single _, with a letter or digit at each end.
	Name string
	// Command is a program and its arguments. It starts in the workspace's root.
	Command []string
	// Env holds the command's variables, beside PATH, HOME and the locale.
	Env map[string]string
	// Unconfined runs the command with all of the user's rights, unless a policy forbids that.
	Unconfined bool
	// Grants narrow what the rules let the command do.
	Grants MCPGrants
	// URL is a streamable HTTP endpoint, and Headers go with each request to it.
	URL     string
	Headers map[string]string
	// Timeout bounds a call, by default to two minutes, and StartTimeout the
	// start, by default to 30 seconds.
	Timeout, StartTimeout time.Duration
}

// MCPGrants hold patterns as in the rules read(…), write(…) and http(…). A nil list
// narrows nothing, and an empty one leaves nothing.
type MCPGrants struct {
	Read, Write, HTTP []string
}

func (s MCPServer) spec() recipe.Server {
	spec := recipe.Server{
		Name: s.Name, Command: slices.Clone(s.Command), URL: s.URL, Headers: maps.Clone(s.Headers),
		Timeout: s.Timeout, StartTimeout: s.StartTimeout, Literal: true, Origin: "AddMCPServer", Unconfined: s.Unconfined,
		Grants: recipe.ServerGrants{Read: slices.Clone(s.Grants.Read), Write: slices.Clone(s.Grants.Write), HTTP: slices.Clone(s.Grants.HTTP)},
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		spec.Env = append(spec.Env, name+"="+s.Env[name])
	}
	return spec
}

// AddMCPServer starts an MCP server, waits until it is ready, and offers its tools
// from the next turn on. The session's approvers may be asked about the connections that it
// makes meanwhile. If it fails, nothing is left running. The server lasts
// until the session is closed; a resumed session must be given it again.
func (s *Session) AddMCPServer(ctx context.Context, server MCPServer) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return s.inner.Servers.Add(ctx, server.spec()) })
}

// RemoveMCPServer withdraws an MCP server's tools from the next turn on, and stops
// it. A running turn keeps the server, which then stops in the background.
func (s *Session) RemoveMCPServer(name string) error {
	return s.inner.RemoveServer(name)
}
