package host

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/context/prompt"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/rule"
)

// header keeps the journal's request header up to date during one turn.
type header struct {
	session *Session
	system  *prompt.Registry
	tools   []*gate.Tool

	offered      []abi.ToolSpec
	offeredUnder *rule.Set
	switched     bool
}

// journal assembles the header, and journals it if it has changed.
func (h *header) journal(ctx context.Context) (err error) {
	next := h.session.model.Header(h.session.state.Controls().Model)
	if h.session.state.CallStyle(next) == fold.TextCalls {
		next.Encoding = surface.TextCallEncoding
	}
	if next.Sections, err = h.system.Assemble(ctx); err != nil {
		return err
	}
	if next.Tools, err = h.offer(ctx); err != nil {
		return err
	}
	if h.session.needsStop(next) {
		params := map[string]json.RawMessage{"stop": json.RawMessage(stopAtCall)}
		maps.Copy(params, next.Params)
		next.Params = params
	}
	if reflect.DeepEqual(next, h.session.state.Header()) {
		return nil
	}
	return h.session.log.Append(next)
}

// offer describes the turn's tools, but for those that the rules deny outright.
func (h *header) offer(ctx context.Context) ([]abi.ToolSpec, error) {
	rules := h.session.rules()
	if rules == h.offeredUnder {
		return h.offered, nil
	}
	var specs []abi.ToolSpec
	for _, tool := range h.tools {
		if tool.Judge(rules).Verdict == event.Deny {
			continue
		}
		spec, err := screenTool(ctx, h.system, tool)
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	h.offered, h.offeredUnder = specs, rules
	return specs, nil
}

// screenTool describes a tool. What a guest or a server says of its own meets
// the hooks, like any other text on its way to the model.
func screenTool(ctx context.Context, texts *prompt.Registry, tool *gate.Tool) (spec abi.ToolSpec, err error) {
	if spec = tool.Spec(); tool.Guest == "" {
		return spec, nil
	}
	if spec.Description, err = texts.Screen(ctx, "tool:"+spec.Name, spec.Description); err == nil {
		spec.InputSchema, err = texts.ScreenSchema(ctx, "tool:"+spec.Name, spec.InputSchema)
	}
	return spec, err
}

// switchTokenField tries the other name of the output limit, once, when the
// server has refused this one.
func (h *header) switchTokenField(_ context.Context, failure error) (bool, error) {
	if h.switched {
		return false, nil
	}
	h.switched = h.session.model.Adapt(h.session.state.Header(), failure)
	return h.switched, nil
}
