package loop

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
)

// header keeps the journal's request header up to date during one turn.
type header struct {
	loop     *Loop
	sections []feature.Section
	tools    []*gate.Tool
	screen   Screen

	offered      []abi.ToolSpec
	offeredUnder *rule.Set
}

func (l *Loop) newHeader(turn *feature.Turn) *header {
	h := &header{loop: l, tools: turn.Gate.Tools, screen: Screen{Hooks: l.Hooks}}
	for _, f := range turn.Features {
		for _, section := range f.Sections {
			if section.Tool == "" || turn.Offers(section.Tool) {
				h.sections = append(h.sections, section)
			}
		}
	}
	return h
}

// update assembles the header, and journals it if it has changed.
func (h *header) update(ctx context.Context) (err error) {
	l := h.loop
	next := l.Model.CurrentHeader()
	if l.State.CallStyle(next) == fold.TextCalls {
		next.Encoding = surface.TextCallEncoding
	}
	next.Sections, err = h.systemText(ctx)
	if err != nil {
		return err
	}
	next.Tools, err = h.offer(ctx)
	if err != nil {
		return err
	}
	if l.needsStop(next) {
		params := map[string]json.RawMessage{"stop": json.RawMessage(stopAtCall)}
		maps.Copy(params, next.Params)
		next.Params = params
	}
	if reflect.DeepEqual(next, l.State.Header()) {
		return nil
	}
	return l.Log.Append(next)
}

func (h *header) systemText(ctx context.Context) (sections []abi.Section, err error) {
	for _, s := range h.sections {
		text := strings.TrimSpace(s.Text())
		if !s.Own {
			text, err = h.screen.text(ctx, "prompt:"+s.Name, text)
		}
		if err != nil {
			return nil, err
		}
		if text != "" {
			sections = append(sections, abi.Section{Name: s.Name, Text: text})
		}
	}
	return sections, nil
}

// offer describes the turn's tools, but for those that the rules deny outright.
func (h *header) offer(ctx context.Context) ([]abi.ToolSpec, error) {
	rules := h.loop.Rules()
	if rules == h.offeredUnder {
		return h.offered, nil
	}
	var specs []abi.ToolSpec
	for _, tool := range h.tools {
		if tool.Judge(rules).Verdict == event.Deny {
			continue
		}
		spec, err := h.screen.Tool(ctx, tool)
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	h.offered, h.offeredUnder = specs, rules
	return specs, nil
}
