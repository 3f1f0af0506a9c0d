package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/context/prompt"
	"github.com/bridle/bridle/internal/gate"
)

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

func (s *Session) toolInfo(tool *gate.Tool) ToolInfo {
	spec := tool.Spec()
	return ToolInfo{spec.Name, spec.Description, spec.InputSchema, cmp.Or(tool.Guest, "built in"), tool.Judge(s.rules())}
}

// Tools lists the session's tools as they are now, and as a model may read of
// them: their texts have met the pre_context hooks, and a tool that is denied
// has no description and no schema. It waits for MCP servers to start.
func (s *Session) Tools(ctx context.Context) (tools []ToolInfo, _ error) {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	ctx, _ = s.reach(ctx)
	texts := &prompt.Registry{Hooks: s.hooks}
	for _, tool := range s.snapshot(ctx).tools {
		info := s.toolInfo(tool)
		var spec abi.ToolSpec
		if info.Finding.Verdict != event.Deny {
			if spec, err = screenTool(ctx, texts, tool); err != nil {
				return nil, err
			}
		}
		info.Description, info.InputSchema = spec.Description, spec.InputSchema
		tools = append(tools, info)
	}
	return tools, cmp.Or(s.log.Sync(), context.Cause(ctx))
}

// Tools lists the tools that a new session would have, and warns of what it
// would lack. It starts the recipe's MCP servers to ask them, and stores nothing.
func (h *Host) Tools(ctx context.Context, opts SessionOptions) (tools []ToolInfo, warnings []event.Notice, err error) {
	w, err := opts.workspace()
	if err == nil {
		err = h.checkRestriction(opts.Restriction)
	}
	if err != nil {
		return nil, nil, err
	}
	s := h.newSession(h.agent, w, opts)
	if err := s.openToolbox(); err != nil {
		return nil, nil, err
	}
	snap := s.survey(ctx)
	for _, tool := range snap.tools {
		tools = append(tools, s.toolInfo(tool))
	}
	return tools, snap.warnings, errors.Join(context.Cause(ctx), s.toolbox.close())
}
