// Package schema checks a call's arguments, and puts them in the one form in
// which hooks, rules, approvers and the tool all see them.
//
// Schemas come from guests and servers, and the check runs in the host. So the
// package validates by itself, within a budget of work, where a general
// validator could be made to loop. It leaves to the tool what it cannot check:
// format, unevaluatedProperties, unevaluatedItems, $dynamicRef, and a pattern
// that is not RE2.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/bridle/bridle/internal/text/plainjson"
)

const (
	// maxSchema bounds what a guest can make the host read, and send at each step.
	maxSchema = 64 << 10
	// maxPatterns bounds the summed size of a schema's compiled patterns.
	maxPatterns = 100_000
)

type node = jsonschema.Schema

// Schema is the JSON Schema of a tool's arguments. It is safe for concurrent use.
type Schema struct {
	offered json.RawMessage
	root    *node
	// refs gives the target of each $ref, as it is spelt.
	refs     map[string]*node
	patterns map[string]pattern
}

// pattern is a regular expression, or nil for one that is not checked.
type pattern struct {
	*regexp.Regexp
	size int
}

// Compile reads the schema of an object. An empty one accepts any object.
func Compile(raw json.RawMessage) (*Schema, error) {
	raw = bytes.TrimSpace(raw)
	if len(raw) == 0 || string(raw) == "null" {
		raw = json.RawMessage("{}")
	}
	if len(raw) > maxSchema || nesting(raw) > maxDepth {
		return nil, fmt.Errorf("its schema is over %d KiB, or nested over %d deep", maxSchema>>10, maxDepth)
	}
	s := &Schema{root: new(node), refs: map[string]*node{}, patterns: map[string]pattern{}}
	err := json.Unmarshal(raw, s.root)
	if err == nil {
		err = s.link()
	}
	if err == nil {
		s.offered, err = complete(raw)
	}
	if err != nil {
		return nil, fmt.Errorf("bad schema: %w", err)
	}
	if kinds := types(s.root); len(kinds) > 0 && !slices.Contains(kinds, "object") {
		return nil, errors.New(`its schema must have the type "object"`)
	}
	return s, nil
}

// JSON returns the schema as the model is offered it.
func (s *Schema) JSON() json.RawMessage { return s.offered }

// Canonical checks arguments against the schema and returns their canonical
// form: compact, with sorted keys. It refuses what two readers might read
// differently: a key that is repeated, or in another letter case. It drops a
// null that stands for "not given", which models often send. An error names
// keys, and never repeats a value.
func (s *Schema) Canonical(raw []byte) (json.RawMessage, error) {
	if len(bytes.TrimSpace(raw)) == 0 {
		raw = []byte("{}")
	}
	value, err := parse(raw)
	if err != nil {
		return nil, err
	}
	if _, ok := value.(map[string]any); !ok {
		return nil, errors.New("they must be a JSON object")
	}
	// The second pass judges what is left once the nulls are gone.
	for _, dropNulls := range []bool{true, false} {
		c := checker{Schema: s, fuel: maxWork, dropNulls: dropNulls}
		if problem := c.check(s.root, value); c.fatal != nil {
			return nil, c.fatal
		} else if problem != nil {
			return nil, problem
		}
		if !c.dropped {
			break
		}
	}
	return plainjson.Marshal(value)
}

// link checks every type, finds the target of every reference, and compiles
// every pattern.
func (s *Schema) link() error {
	places := map[string]*node{}
	index(places, "#", s.root)
	room := maxPatterns
	for _, place := range slices.Sorted(maps.Keys(places)) {
		n := places[place]
		for _, kind := range types(n) {
			if kindNames[kind] == "" {
				return fmt.Errorf("%.200s: unknown type %.80q", place, kind)
			}
		}
		if n.Ref != "" {
			target, _ := url.PathUnescape(n.Ref) // a bad escape leads nowhere
			s.refs[n.Ref] = places[target]
			if places[target] == nil {
				return fmt.Errorf("the reference %.200q leads to no part of the schema; write #/$defs/NAME", n.Ref)
			}
		}
		for _, expr := range append(slices.Sorted(maps.Keys(n.PatternProperties)), n.Pattern) {
			if _, seen := s.patterns[expr]; !seen {
				s.patterns[expr] = compilePattern(expr, &room)
			}
		}
	}
	return nil
}

var escapeStep = strings.NewReplacer("~", "~0", "/", "~1")

// index records n and the schemas in it by their JSON pointers.
func index(places map[string]*node, at string, n *node) {
	const longest = 1024 // or a long name would be copied for every schema under it
	if n == nil || len(at) > longest {
		return
	}
	places[at] = n
	for keyword, sub := range map[string]*node{
		"items": n.Items, "additionalItems": n.AdditionalItems, "contains": n.Contains,
		"additionalProperties": n.AdditionalProperties, "propertyNames": n.PropertyNames,
		"not": n.Not, "if": n.If, "then": n.Then, "else": n.Else,
	} {
		if sub != nil {
			index(places, at+"/"+keyword, sub)
		}
	}
	for keyword, list := range map[string][]*node{
		"allOf": n.AllOf, "anyOf": n.AnyOf, "oneOf": n.OneOf, "prefixItems": n.PrefixItems, "items": n.ItemsArray,
	} {
		for i, sub := range list {
			index(places, at+"/"+keyword+"/"+strconv.Itoa(i), sub)
		}
	}
	for keyword, named := range map[string]map[string]*node{
		"$defs": n.Defs, "definitions": n.Definitions, "properties": n.Properties, "patternProperties": n.PatternProperties,
		"dependentSchemas": n.DependentSchemas, "dependencies": n.DependencySchemas,
	} {
		for name, sub := range named {
			index(places, at+"/"+keyword+"/"+escapeStep.Replace(name), sub)
		}
	}
}

// compilePattern compiles expr if it is RE2 and there is room for it.
func compilePattern(expr string, room *int) pattern {
	const perByte = 10 // a short class such as \pL is a long table
	*room -= perByte * len(expr)
	if *room < 0 {
		return pattern{}
	}
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return pattern{}
	}
	size := programSize(tree)
	if size > *room {
		return pattern{}
	}
	*room -= size
	re, _ := regexp.Compile(expr) // it has been parsed
	return pattern{re, size}
}

// programSize estimates how many instructions an expression compiles to.
func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	return min(size*max(1, re.Min, re.Max), maxPatterns+1)
}

func types(n *node) []string {
	if n.Type != "" {
		return []string{n.Type}
	}
	return n.Types
}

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
		return plainjson.Marshal(root)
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
