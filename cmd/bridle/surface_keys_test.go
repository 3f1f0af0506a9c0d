//go:build unix

package main

import (
	"cmp"
	"encoding/json"
	"go/types"
	"path"
	"reflect"
	"slices"
	"strings"
)

// keysOf lists each key in the encoded form of a type, as "prefix a.b[].c kind".
// The format is that of the struct tags: "json" or "toml". It reads types from
// source, so that they need not be exported.
func keysOf(prefix string, t types.Type, format string) []string {
	w := keyWalk{prefix: prefix, format: format}
	w.value("", t, "")
	return w.lines
}

type keyWalk struct {
	prefix, format string
	lines          []string
	within         []*types.Struct
}

func (w *keyWalk) add(path, kind string) {
	w.lines = append(w.lines, strings.Join(strings.Fields(w.prefix+" "+path+" "+kind), " "))
}

func (w *keyWalk) value(path string, t types.Type, tag reflect.StructTag) {
	name, under := types.Unalias(t).String(), t.Underlying()
	has := func(method string) bool { return types.NewMethodSet(t).Lookup(nil, method) != nil }
	is := func(kind types.BasicInfo) bool {
		basic, ok := under.(*types.Basic)
		return ok && basic.Info()&kind != 0
	}
	switch pointer, isPointer := under.(*types.Pointer); {
	case isPointer:
		w.value(path, pointer.Elem(), tag)
	case name == "time.Time":
		w.add(path, "time")
	case name == "time.Duration" && w.format == "toml":
		w.add(path, "duration")
	case strings.HasSuffix(name, ".Size") && w.format == "toml":
		w.add(path, "size")
	case has("MarshalJSON"), types.IsInterface(t):
		w.add(path, "value")
	case has("MarshalText"), is(types.IsString), name == "[]byte":
		w.add(path, "string")
		for word := range strings.FieldsSeq(tag.Get("oneof")) {
			w.add(path, "= "+word)
		}
	case is(types.IsBoolean):
		w.add(path, "boolean")
	case is(types.IsFloat):
		w.add(path, "number")
	case is(types.IsInteger):
		w.add(path, "integer")
	default:
		w.composite(path, under, tag)
	}
}

func (w *keyWalk) composite(path string, t types.Type, tag reflect.StructTag) {
	switch t := t.(type) {
	case *types.Map:
		w.value(joinKey(path, "*"), t.Elem(), tag)
	case interface{ Elem() types.Type }:
		w.value(path+"[]", t.Elem(), tag)
	case *types.Struct:
		w.fields(path, t)
	}
}

func (w *keyWalk) fields(path string, t *types.Struct) {
	if slices.Contains(w.within, t) {
		w.add(path, "nested")
		return
	}
	w.within = append(w.within, t)
	for i := range t.NumFields() {
		field, tag := t.Field(i), reflect.StructTag(t.Tag(i))
		name, _, _ := strings.Cut(tag.Get(w.format), ",")
		switch {
		case field.Embedded() && name == "":
			w.value(path, field.Type(), tag)
		case !field.Exported(), name == "-", name == "" && w.format == "toml":
		default:
			w.value(joinKey(path, cmp.Or(name, field.Name())), field.Type(), tag)
		}
	}
	w.within = w.within[:len(w.within)-1]
}

func joinKey(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// jsonSchema is as much of a JSON Schema as users rely on.
type jsonSchema struct {
	Ref        string `json:"$ref"`
	Type       json.RawMessage
	Enum       []json.RawMessage
	Required   []string
	Properties map[string]jsonSchema
	Items      *jsonSchema
}

// keys is like [keysOf]. References are looked up in named. What is
// required of an input is one line, so that requiring more shows as a changed line.
func (s jsonSchema) keys(prefix string, named map[string]jsonSchema, input bool) []string {
	w := keyWalk{prefix: prefix}
	var visit func(at string, s jsonSchema)
	visit = func(at string, s jsonSchema) {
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
			visit(joinKey(at, name), property)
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
