package loop

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
)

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
	out, err := s.Hooks.Screen(ctx, event.Source{Kind: event.FromFeature, Name: source}, text)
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
