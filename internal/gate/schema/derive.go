package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// For derives the schema of the struct Args.
//
// A field is named by its json tag, and is required unless that has omitempty
// or omitzero. Properties keep the order of the fields, and a struct takes no
// other keys. A [json.RawMessage] is any object. These tags become the keywords
// of the same name: description, enum (strings between commas), minimum,
// maximum, minLength, minItems and maxItems.
func For[Args any]() (*Schema, error) {
	root, err := jsonschema.For[Args](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*node{
		reflect.TypeFor[json.RawMessage](): {Type: "object", Properties: map[string]*node{}},
	}})
	if err != nil {
		return nil, err
	}
	if err := applyTags(root, reflect.TypeFor[Args]()); err != nil {
		return nil, err
	}
	raw, err := json.Marshal(root)
	if err != nil {
		return nil, err
	}
	return Compile(json.RawMessage(unescapeHTML.Replace(string(raw))))
}

// unescapeHTML undoes escapes that cost tokens, and that the library cannot be
// told to leave out. The first pair steps over an escaped backslash.
var unescapeHTML = strings.NewReplacer(`\\`, `\\`, `\u0026`, "&", `\u003c`, "<", `\u003e`, ">")

// applyTags adds the keywords in the tags of t's fields, at any depth, to t's schema n.
func applyTags(n *node, t reflect.Type) error {
	if len(n.Types) == 2 {
		// The library lets a slice or a pointer be null. [Schema.Canonical] drops
		// the null of an optional field, so the model need not be told of it.
		n.Type, n.Types = n.Types[1], nil
	}
	switch {
	case t.Kind() == reflect.Pointer:
		return applyTags(n, t.Elem())
	case n.Items != nil:
		return applyTags(n.Items, t.Elem())
	case t.Kind() == reflect.Map:
		n.Properties = map[string]*node{} // or [complete] would add it, and lose the order
		return applyTags(n.AdditionalProperties, t.Elem())
	case t.Kind() != reflect.Struct:
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		property := n.Properties[cmp.Or(name, field.Name)]
		if property == nil {
			continue
		}
		if err := cmp.Or(setKeywords(property, field.Tag), applyTags(property, field.Type)); err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return nil
}

func setKeywords(n *node, tag reflect.StructTag) error {
	n.Description = tag.Get("description")
	if values, ok := tag.Lookup("enum"); ok {
		for value := range strings.SplitSeq(values, ",") {
			n.Enum = append(n.Enum, value)
		}
	}
	for keyword, bound := range map[string]any{
		"minimum": &n.Minimum, "maximum": &n.Maximum, "minLength": &n.MinLength, "minItems": &n.MinItems, "maxItems": &n.MaxItems,
	} {
		if number, ok := tag.Lookup(keyword); ok && json.Unmarshal([]byte(number), bound) != nil {
			return fmt.Errorf("%s cannot be %q", keyword, number)
		}
	}
	return nil
}
