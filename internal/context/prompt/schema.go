package prompt

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
)

var (
	// jsonString matches a string of JSON, with the colon that follows a key.
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\s*:)?`)
	typeNames  = []string{"", "object", "array", "string", "number", "integer", "boolean", "null"}
)

// ScreenSchema is [Registry.Screen] for each text in a tool's JSON Schema, such
// as a description or a default. Its keys and its types stay as they are.
func (r *Registry) ScreenSchema(ctx context.Context, source string, schema json.RawMessage) (_ json.RawMessage, err error) {
	screened := jsonString.ReplaceAllFunc(schema, func(literal []byte) []byte {
		var text, left string
		if isKey := json.Unmarshal(literal, &text) != nil; isKey || err != nil || slices.Contains(typeNames, text) {
			return literal
		}
		if left, err = r.Screen(ctx, source, text); left != text {
			literal, _ = json.Marshal(left) // a string always encodes
		}
		return literal
	})
	return screened, err
}
