package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/text/plainjson"
	"github.com/bridle/bridle/internal/text/suggest"
)

var kindNames = map[string]string{
	"null": "null", "boolean": "a boolean", "integer": "an integer", "number": "a number",
	"string": "a string", "array": "an array", "object": "an object",
}

func kindOf(value any) string {
	switch value := value.(type) {
	case bool:
		return "boolean"
	case string:
		return "string"
	case json.Number:
		if f := float(value); f == math.Trunc(f) {
			return "integer"
		}
		return "number"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "null"
}

func float(number json.Number) float64 {
	f, _ := number.Float64() // parse has checked it
	return f
}

// checkValue applies the keywords of n that look at the value itself.
func (c *checker) checkValue(n *node, value any) *problem {
	kinds := types(n)
	if number, _ := value.(json.Number); !c.spend(len(kinds) + 8*len(number)) {
		return nil
	}
	if kind := kindOf(value); len(kinds) > 0 && !slices.Contains(kinds, kind) && (kind != "integer" || !slices.Contains(kinds, "number")) {
		return fail("want %.200v, not %s", later(func() string { return strings.Join(kinds, " or ") }), kindNames[kind])
	}
	if n.Const != nil && !c.equal(*n.Const, value) {
		return fail("want %.400v", asJSON(*n.Const))
	}
	if n.Enum != nil && !slices.ContainsFunc(n.Enum, func(want any) bool { return c.equal(want, value) }) {
		return fail("want one of %.400v", asJSON(n.Enum))
	}
	switch value := value.(type) {
	case json.Number:
		return checkNumber(n, float(value))
	case string:
		return c.checkString(n, value)
	case []any:
		return c.checkArray(n, value)
	case map[string]any:
		return cmp.Or(c.checkMembers(n, value), c.checkObject(n, value))
	}
	return nil
}

func asJSON(value any) later {
	return func() string {
		text, _ := plainjson.Marshal(value) // it came from JSON
		return string(text)
	}
}

// equal compares a value from a schema with one from the arguments.
func (c *checker) equal(want, value any) bool {
	if !c.spend(stepWork / 8) {
		return true
	}
	switch value := value.(type) {
	case json.Number:
		return c.spend(8*len(value)) && want == float(value)
	case string:
		text, ok := want.(string)
		return ok && c.spend(len(text)/8) && text == value
	case []any:
		list, ok := want.([]any)
		return ok && slices.EqualFunc(list, value, c.equal)
	case map[string]any:
		object, ok := want.(map[string]any)
		return ok && c.spend(stepWork*len(object)) && maps.EqualFunc(object, value, c.equal)
	}
	return want == value
}

func checkNumber(n *node, f float64) *problem {
	const rounding = 1e-9 // 0.3 is a multiple of 0.1
	switch {
	case n.Minimum != nil && f < *n.Minimum:
		return fail("want at least %v", *n.Minimum)
	case n.Maximum != nil && f > *n.Maximum:
		return fail("want at most %v", *n.Maximum)
	case n.ExclusiveMinimum != nil && f <= *n.ExclusiveMinimum:
		return fail("want more than %v", *n.ExclusiveMinimum)
	case n.ExclusiveMaximum != nil && f >= *n.ExclusiveMaximum:
		return fail("want less than %v", *n.ExclusiveMaximum)
	case n.MultipleOf != nil && math.Abs(math.Remainder(f / *n.MultipleOf, 1)) > rounding:
		return fail("want a multiple of %v", *n.MultipleOf)
	}
	return nil
}

func checkCount(count int, least, most *int, unit string) *problem {
	switch {
	case least != nil && count == 0 && *least == 1 && unit != matching:
		return fail("must not be empty")
	case least != nil && count < *least:
		return fail("want at least %d %s, not %d", *least, unit, count)
	case most != nil && count > *most:
		return fail("want at most %d %s, not %d", *most, unit, count)
	}
	return nil
}

const matching = `items that fit "contains"`

func (c *checker) checkString(n *node, text string) *problem {
	if n.Pattern != "" {
		if matched, checked := c.match(n.Pattern, text); checked && !matched {
			return fail("want text that matches %.200s", n.Pattern)
		}
	}
	if n.MinLength == nil && n.MaxLength == nil || !c.spend(len(text)) {
		return nil
	}
	return checkCount(utf8.RuneCountInString(text), n.MinLength, n.MaxLength, "characters")
}

func (c *checker) match(expr, text string) (matched, checked bool) {
	p := c.patterns[expr]
	if !c.spend(stepWork+len(expr)+p.size*len(text)) || p.Regexp == nil {
		c.unchecked++
		return false, false
	}
	return p.MatchString(text), true
}

func (c *checker) checkArray(n *node, list []any) *problem {
	first, rest := n.PrefixItems, n.Items
	if n.ItemsArray != nil {
		first, rest = n.ItemsArray, n.AdditionalItems
	}
	seen, contained, before := map[string]bool{}, 0, c.unchecked
	for i, item := range list {
		sub := rest
		if i < len(first) {
			sub = first[i]
		}
		if p := c.check(sub, item); p != nil || c.fatal != nil {
			return p.in(strconv.Itoa(i))
		}
		if n.Contains != nil {
			if p, _ := c.try(n.Contains, item); p == nil {
				contained++
			}
		}
		if n.UniqueItems {
			text := asJSON(item)()
			c.spend(stepWork + 8*len(text))
			if seen[text] {
				return fail("repeats an earlier item").in(strconv.Itoa(i))
			}
			seen[text] = true
		}
	}
	if n.Contains != nil && c.unchecked == before {
		if p := checkCount(contained, cmp.Or(n.MinContains, new(1)), n.MaxContains, matching); p != nil {
			return p
		}
	}
	return checkCount(len(list), n.MinItems, n.MaxItems, "items")
}

// checkMembers checks each key of an object, and its value.
func (c *checker) checkMembers(n *node, object map[string]any) *problem {
	work := stepWork * (4*len(object) + len(n.Properties) + len(n.PatternProperties))
	if !c.spend(work) {
		return nil
	}
	keys, exprs := slices.Sorted(maps.Keys(object)), slices.Sorted(maps.Keys(n.PatternProperties))
	var first *problem
	for _, key := range keys {
		c.spend(len(key))
		first = cmp.Or(first, c.checkMember(n, exprs, object, key))
	}
	return first
}

func (c *checker) checkMember(n *node, exprs []string, object map[string]any, key string) *problem {
	sub, known := n.Properties[key]
	if !known {
		c.refuseOtherCase(n, key)
	}
	if known && object[key] == nil && c.dropNulls {
		if p, _ := c.try(sub, nil); p != nil {
			delete(object, key)
			c.dropped = true
			return nil
		}
	}
	p := cmp.Or(c.check(n.PropertyNames, key), c.check(sub, object[key]))
	for _, expr := range exprs {
		matched, checked := c.match(expr, key)
		known = known || matched || !checked
		if matched {
			p = cmp.Or(p, c.check(n.PatternProperties[expr], object[key]))
		}
		if c.fatal != nil {
			return nil
		}
	}
	if p == nil && !known {
		p = c.check(n.AdditionalProperties, object[key])
		if p != nil && n.AdditionalProperties.Not != nil {
			return unknownKey(n, key)
		}
	}
	return p.in(key)
}

// refuseOtherCase ends the pass at a key that a lenient decoder would take for
// a declared one.
func (c *checker) refuseOtherCase(n *node, key string) {
	for declared := range n.Properties {
		if !c.spend(stepWork/8 + min(len(key), len(declared))) {
			return
		}
		if strings.EqualFold(declared, key) {
			c.fatal = unknownKey(n, key)
		}
	}
}

func unknownKey(n *node, key string) *problem {
	return fail("unknown key %.80q%v", key, later(func() string {
		declared := slices.Sorted(maps.Keys(n.Properties))
		if len(declared) == 0 {
			return ""
		}
		return fmt.Sprintf("%s; the keys are %.400s", suggest.Hint(key, declared), strings.Join(declared, ", "))
	}))
}

// checkObject checks which keys an object has.
func (c *checker) checkObject(n *node, object map[string]any) *problem {
	has := func(key string) bool {
		_, ok := object[key]
		return c.spend(stepWork/8+len(key)) && ok
	}
	missing := func(keys []string) *problem {
		if i := slices.IndexFunc(keys, func(key string) bool { return !has(key) }); i >= 0 {
			return fail("the key %.80q is missing", keys[i])
		}
		return nil
	}
	p := cmp.Or(missing(n.Required), checkCount(len(object), n.MinProperties, n.MaxProperties, "keys"))
	dependents := len(n.DependentRequired) + len(n.DependencyStrings) + len(n.DependentSchemas) + len(n.DependencySchemas)
	if dependents == 0 || c.fatal != nil {
		return p
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		p = cmp.Or(p, missing(n.DependentRequired[key]), missing(n.DependencyStrings[key]),
			c.check(n.DependentSchemas[key], object), c.check(n.DependencySchemas[key], object))
	}
	return p
}
