package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

// complete fills in what providers insist on: properties for an object, and
// items for an array. A schema that lacks neither keeps its order of keys.
func complete(raw json.RawMessage) (json.RawMessage, error) {
	var root map[string]any
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	if err := dec.Decode(&root); err != nil || root == nil {
		return nil, errors.New("it must be a JSON object")
	}
	changed := root["type"] == nil
	if changed {
		root["type"] = "object"
	}
	var fill func(node any)
	fill = func(node any) {
		s, _ := node.(map[string]any)
		kinds, _ := s["type"].([]any)
		for kind, key := range map[string]string{"object": "properties", "array": "items"} {
			if (s["type"] == kind || slices.Contains(kinds, any(kind))) && s[key] == nil {
				s[key], changed = map[string]any{}, true
			}
		}
		for _, sub := range subschemas(s) {
			fill(sub)
		}
	}
	fill(root)
	if changed {
		return marshal(root)
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, raw)
	return compact.Bytes(), err
}

// subschemas returns the schemas in s that providers look at.
func subschemas(s map[string]any) []any {
	found := []any{s["items"], s["additionalProperties"]}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "prefixItems"} {
		list, _ := s[keyword].([]any)
		found = append(found, list...)
	}
	for _, keyword := range []string{"properties", "$defs", "definitions"} {
		named, _ := s[keyword].(map[string]any)
		found = slices.AppendSeq(found, maps.Values(named))
	}
	return slices.DeleteFunc(found, func(sub any) bool { return sub == nil })
}
