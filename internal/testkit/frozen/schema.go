package frozen

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// Schema is as much of a JSON Schema as makes a promise.
type Schema struct {
	Ref        string `json:"$ref"`
	Type       json.RawMessage
	Enum       []json.RawMessage
	Required   []string
	Properties map[string]Schema
	Items      *Schema
}

// Keys is like the function [Keys]. References are looked up in named. What is
// required of an input is one line, so that requiring more breaks it.
func (s Schema) Keys(prefix string, named map[string]Schema, input bool) []string {
	w := walk{prefix: prefix}
	var visit func(at string, s Schema)
	visit = func(at string, s Schema) {
		if s.Ref != "" {
			s = named[path.Base(s.Ref)]
		}
		if input && s.Properties != nil {
			w.add(at, "requires ("+strings.Join(slices.Sorted(slices.Values(s.Required)), ", ")+")")
		}
		for _, word := range s.Enum {
			w.add(at, "= "+strings.Trim(string(word), `"`))
		}
		for name, property := range s.Properties {
			visit(join(at, name), property)
		}
		if s.Items != nil {
			visit(at+"[]", *s.Items)
		} else if len(s.Properties) == 0 {
			w.add(at, cmp.Or(strings.Trim(string(s.Type), `"`), "value"))
		}
	}
	visit("", s)
	return w.lines
}
