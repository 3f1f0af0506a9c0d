package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/context/prompt"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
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
	next := h.session.modelHeader()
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
	if h.switched || h.session.model.Responses || !errors.Is(failure, model.ErrTokenField) {
		return false, nil
	}
	h.switched = true
	_, wasNew := h.session.state.Header().Params[model.NewTokenField]
	h.session.model.newTokenField.Store(!wasNew)
	return true, nil
}

// modelHeader returns the part of the header that the model's settings give.
func (s *Session) modelHeader() event.RequestHeader {
	e := s.model
	h := event.RequestHeader{Encoding: surface.Encoding, Model: cmp.Or(s.state.Controls().Model, e.Name), Endpoint: e.BaseURL, Window: e.ContextWindow}
	if e.Script != nil {
		return event.RequestHeader{Encoding: surface.Encoding, Model: "scripted:" + e.Script.Name, Scripted: true, Window: e.ContextWindow}
	}
	if e.Responses {
		h.API = surface.Responses
	}
	if params := e.params(); len(params) > 0 {
		h.Params = params
	}
	return h
}
