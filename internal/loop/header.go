package loop

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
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

// Screen takes the texts of a request's header through the pre_context hooks.
// It asks them once about each text.
type Screen struct {
	Hooks *hook.Chain

	screened map[abi.Section]string
}

// Tool describes a tool as the model may read of it. What a guest or a server
// says of its own tools meets the hooks, like any other text.
func (s *Screen) Tool(ctx context.Context, tool *gate.Tool) (spec abi.ToolSpec, err error) {
	spec = tool.Spec()
	if tool.Guest == "" {
		return spec, nil
	}
	spec.Description, err = s.text(ctx, "tool:"+spec.Name, spec.Description)
	if err != nil {
		return spec, err
	}
	spec.InputSchema, err = s.schema(ctx, "tool:"+spec.Name, spec.InputSchema)
	return spec, err
}

// text returns a text as the hooks leave it, or "" if they withhold it.
func (s *Screen) text(ctx context.Context, source, text string) (string, error) {
	key := abi.Section{Name: source, Text: text}
	if screened, ok := s.screened[key]; ok || text == "" {
		return screened, nil
	}
	out, err := s.Hooks.Screen(ctx, surface.Source{Kind: surface.FromFeature, Name: source}, text)
	if err != nil {
		return "", err
	}
	if s.screened == nil {
		s.screened = map[abi.Section]string{}
	}
	s.screened[key] = out.Text
	return out.Text, nil
}

var (
	// jsonString matches a string of JSON, with the colon that follows a key.
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\s*:)?`)
	typeNames  = []string{"", "object", "array", "string", "number", "integer", "boolean", "null"}
)

// schema screens each text in a tool's JSON Schema, such
// as a description or a default. Its keys and its types stay as they are.
func (s *Screen) schema(ctx context.Context, source string, schema json.RawMessage) (_ json.RawMessage, err error) {
	schema = jsonString.ReplaceAllFunc(schema, func(literal []byte) []byte {
		var text string
		if isKey := json.Unmarshal(literal, &text) != nil; isKey || err != nil || slices.Contains(typeNames, text) {
			return literal
		}
		var screened string
		screened, err = s.text(ctx, source, text)
		if screened != text {
			literal, _ = json.Marshal(screened) // a string always encodes
		}
		return literal
	})
	return schema, err
}
