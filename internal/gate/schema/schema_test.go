package schema_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/gate/schema"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

const (
	closed = `{"type":"object","properties":{"path":{"type":"string","minLength":1},"limit":{"type":"integer","minimum":1}},
		"required":["path"],"additionalProperties":false}`
	tree = `{"properties":{"root":{"$ref":"#/$defs/node"}},"$defs":{"node":{"type":"object","required":["name"],
		"properties":{"name":{"type":"string"},"children":{"type":"array","items":{"$ref":"#/$defs/node"}}}}}}`
	lookahead = `{"type":"string","pattern":"^(?!x)"}`
)

func property(sub string) string { return `{"properties":{"a":` + sub + `}}` }

var calls = []struct{ name, schema, args, want, wantErr string }{
	{"sorted and compact", closed, `{ "path": "<a>", "limit": 2.0 }`, `{"limit":2,"path":"<a>"}`, ""},
	{"no arguments", ``, ` `, `{}`, ""},
	{"a large integer is kept", ``, `{"id":12345678901234567890}`, `{"id":12345678901234567890}`, ""},
	{"null for not given", closed, `{"path":"a","limit":null}`, `{"path":"a"}`, ""},
	{"null that is meant", property(`{"type":["string","null"]}`), `{"a":null}`, `{"a":null}`, ""},
	{"null for a required key", closed, `{"path":null}`, "", `the key "path" is missing`},
	{"null required by one part", `{"required":["a"],"allOf":[` + property(`{"type":"string"}`) + `]}`, `{"a":null}`, "", `"a" is missing`},
	{"wrong type", closed, `{"path":"a","limit":"2"}`, "", "limit: want integer, not a string"},
	{"empty", closed, `{"path":""}`, "", "path: must not be empty"},
	{"misspelt key", closed, `{"pth":"a"}`, "", `unknown key "pth" (did you mean "path"?); the keys are limit, path`},
	{"repeated key", ``, `{"a":1,"\u0061":2}`, "", "appears twice"},
	{"repeated in another case", ``, `{"x":{"k":1,"\u212a":2}}`, "", "appears twice"},
	{"another case", property(`{}`), `{"A":1}`, "", `unknown key "A"`},
	{"another case behind a reference", tree, `{"root":{"name":"a","Children":[]}}`, "", `unknown key "Children"`},
	{"another case in an alternative", `{"anyOf":[` + property(`{}`) + `,{}]}`, `{"A":1}`, "", `unknown key "A"`},
	{"not an object", ``, `[]`, "", "must be a JSON object"},
	{"not JSON", ``, `{"a":1}}`, "", "not valid JSON"},
	{"huge number", ``, `{"a":1e999}`, "", "too large"},
	{"too deep", ``, strings.Repeat(`{"a":`, 70) + `1` + strings.Repeat(`}`, 70), "", "nested too deeply"},
	{"tree", tree, `{"root":{"children":[{"name":"b"}],"name":"a"}}`, `{"root":{"children":[{"name":"b"}],"name":"a"}}`, ""},
	{"fault deep in a tree", tree, `{"root":{"name":"a","children":[{"name":"b","children":[{"name":1}]}]}}`, "", "root.children.0.children.0.name: want string"},
	{"enum", property(`{"enum":["x","y"]}`), `{"a":"z"}`, "", `a: want one of ["x","y"]`},
	{"decimal multiple", property(`{"multipleOf":0.1}`), `{"a":0.3}`, `{"a":0.3}`, ""},
	{"an older draft", `{"$schema":"http://json-schema.org/draft-04/schema#"}`, `{}`, `{}`, ""},
	{"a tuple of an older draft", property(`{"items":[{"type":"string"}]}`), `{"a":[1]}`, "", "a.0: want string"},
	{"a pattern that is not RE2", property(lookahead), `{"a":"y"}`, `{"a":"y"}`, ""},
	{"the same under not", property(`{"not":` + lookahead + `}`), `{"a":"x"}`, `{"a":"x"}`, ""},
	{"the same under oneOf", property(`{"oneOf":[` + lookahead + `,{"const":"x"}]}`), `{"a":"x"}`, `{"a":"x"}`, ""},
	{"a loop", `{"$ref":"#"}`, `{}`, "", "too long to check"},
	{"a loop in capitals", `{"ALLOF":[{"$REF":"#"}]}`, `{}`, "", "too long to check"},
	{"a loop under not", `{"not":{"$ref":"#"}}`, `{}`, "", "too long to check"},
}

func compile(t testing.TB, text string) *schema.Schema {
	t.Helper()
	s, err := schema.Compile([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCanonical(t *testing.T) {
	for _, c := range calls {
		t.Run(c.name, func(t *testing.T) {
			got, err := compile(t, c.schema).Canonical([]byte(c.args))
			if string(got) != c.want || !strings.Contains(fmt.Sprint(err), c.wantErr) {
				t.Errorf("got %s, %v; want %s, %q", got, err, c.want, c.wantErr)
			}
		})
	}
}

func TestErrorsRepeatNoValue(t *testing.T) {
	for _, sub := range []string{`{"type":"integer"}`, `{"enum":[1]}`, `{"const":1}`, `{"maxLength":2}`, `{"pattern":"^x"}`, `{"anyOf":[false,false]}`} {
		if _, err := compile(t, property(sub)).Canonical([]byte(`{"a":"hunter2"}`)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", sub, err)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`{"type":"string"}`:                 `the type "object"`,
		`true`:                              "must be a JSON object",
		`{"properties":3}`:                  "bad schema",
		`{`:                                 "bad schema",
		property(`{"type":"str"}`):          `#/properties/a: unknown type "str"`,
		`{"$ref":"#/$defs/gone"}`:           "leads to no part",
		`{"$ref":"https://example.test/s"}`: "leads to no part",
		property(`"` + strings.Repeat("x", 70_000) + `"`):              "over 64 KiB",
		strings.Repeat(`{"not":`, 70) + `{}` + strings.Repeat(`}`, 70): "nested",
	} {
		if _, err := schema.Compile([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60s: got %v, want %q", text, err, want)
		}
	}
}

func TestOfferedSchema(t *testing.T) {
	for text, want := range map[string]string{
		``: `{"properties":{},"type":"object"}`,
		`{"type": "object", "properties": {"z": {}, "a": {}}}`:         `{"type":"object","properties":{"z":{},"a":{}}}`,
		property(`{"type":["array","null"],"const":9007199254740993}`): `{"properties":{"a":{"const":9007199254740993,"items":{},"type":["array","null"]}},"type":"object"}`,
	} {
		if got := compile(t, text).JSON(); string(got) != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// Unbounded, each of these would run for minutes or for ever.
func TestCostlySchemasAreCutShort(t *testing.T) {
	var doubling strings.Builder
	for i := range 60 {
		fmt.Fprintf(&doubling, `"%d":{"anyOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]},`, i, i+1)
	}
	repeated := func(leaf string) string {
		return `{"properties":{"a":{"$ref":"#/$defs/0"}},"$defs":{` + doubling.String() + `"60":` + leaf + `}}`
	}
	long, many := `"`+strings.Repeat("a", 1<<20)+`"`, `[`+strings.Repeat(`1,`, 50_000)+`1]`
	for name, c := range map[string]struct{ schema, value string }{
		"references": {repeated(`false`), `1`},
		"length":     {repeated(`{"maxLength":1}`), long},
		"keys":       {repeated(`{"additionalProperties":false}`), `{` + long + `:1}`},
		"items":      {repeated(`{"contains":{"const":2}}`), many},
		"unique":     {repeated(`{"uniqueItems":true}`), `[` + many + `]`},
		"enum":       {property(`{"items":{"enum":[` + strings.Repeat(`0,`, 20_000) + `1]}}`), many},
		"pattern":    {property(`{"pattern":"` + strings.Repeat(`a{0,999}`, 20) + `b"}`), long},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := compile(t, c.schema).Canonical([]byte(`{"a":` + c.value + `}`)); !strings.Contains(fmt.Sprint(err), "too long to check") {
				t.Errorf("got %.200v", err)
			}
		})
	}
}

func TestLargeArgumentsPass(t *testing.T) {
	for text, args := range map[string]string{
		closed: `{"path":"` + strings.Repeat("a", 8<<20) + `"}`,
		tree:   `{"root":{"name":"a","children":[` + strings.Repeat(`{"name":"b"},`, 20_000) + `{"name":"b"}]}}`,
	} {
		if _, err := compile(t, text).Canonical([]byte(args)); err != nil {
			t.Error(err)
		}
	}
}

var keys = rapid.SampledFrom([]string{"a", "b", "c"})

func values(depth int) *rapid.Generator[any] {
	leaves := rapid.SampledFrom([]any{true, 0.0, 1.0, 2.0, 1.5, "", "a", "éb"})
	if depth == 0 {
		return leaves
	}
	inner := values(depth - 1)
	return rapid.OneOf(leaves, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(keys, inner, 0, 3).AsAny())
}

func schemas(depth int) *rapid.Generator[any] {
	count := rapid.IntRange(0, 2).AsAny()
	keywords := map[string]*rapid.Generator[any]{
		"type":  rapid.SampledFrom([]any{"object", "array", "string", "integer", "number", []string{"string", "boolean"}}),
		"const": values(1), "enum": rapid.SliceOfN(values(1), 1, 3).AsAny(), "pattern": rapid.SampledFrom([]any{"^a", "b$"}),
		"minimum": count, "maximum": count, "exclusiveMinimum": count, "exclusiveMaximum": count, "multipleOf": rapid.Just[any](2),
		"minLength": count, "maxLength": count, "minItems": count, "maxItems": count, "minProperties": count, "maxProperties": count,
		"minContains": count, "maxContains": count, "uniqueItems": rapid.Just[any](true),
		"required": rapid.SliceOfN(keys, 1, 2).AsAny(), "dependentRequired": rapid.MapOfN(keys, rapid.SliceOfN(keys, 1, 1), 1, 1).AsAny(),
	}
	if depth > 0 {
		sub := schemas(depth - 1)
		for name := range strings.FieldsSeq("items contains additionalProperties propertyNames not if then else") {
			keywords[name] = sub
		}
		for name := range strings.FieldsSeq("allOf anyOf oneOf prefixItems") {
			keywords[name] = rapid.SliceOfN(sub, 1, 3).AsAny()
		}
		for name := range strings.FieldsSeq("properties patternProperties dependentSchemas") {
			keywords[name] = rapid.MapOfN(keys, sub, 1, 2).AsAny()
		}
	}
	names := rapid.Permutation(slices.Sorted(maps.Keys(keywords)))
	return rapid.Custom(func(t *rapid.T) any {
		s := map[string]any{}
		for _, name := range names.Draw(t, "keywords")[:rapid.IntRange(0, 5).Draw(t, "n")] {
			s[name] = keywords[name].Draw(t, name)
		}
		return s
	})
}

func TestAgreesWithAGeneralValidator(t *testing.T) {
	anySchema, anyValue := schemas(2), values(2)
	testenv.Check(t, 100, func(rt *rapid.T) {
		sub, _ := json.Marshal(anySchema.Draw(rt, "schema"))
		var general jsonschema.Schema
		if err := json.Unmarshal(sub, &general); err != nil {
			rt.Fatal(err)
		}
		resolved, err := general.Resolve(nil)
		if err != nil {
			rt.Fatal(err)
		}
		s := compile(t, property(string(sub)))
		for range 30 {
			value := anyValue.Draw(rt, "value")
			args, _ := json.Marshal(map[string]any{"a": value})
			if _, got := s.Canonical(args); (got == nil) != (resolved.Validate(value) == nil) {
				rt.Fatalf("%s on %s: got %v, want %v", sub, args, got, resolved.Validate(value))
			}
		}
	})
}

func FuzzCanonical(f *testing.F) {
	for _, c := range calls {
		f.Add(c.schema, c.args)
	}
	f.Fuzz(func(t *testing.T, text, args string) {
		s, err := schema.Compile([]byte(text))
		if err != nil {
			return
		}
		if !json.Valid(s.JSON()) {
			t.Fatalf("offered %s", s.JSON())
		}
		once, err := s.Canonical([]byte(args))
		if err != nil {
			if err.Error() == "" {
				t.Fatal("an error with no text")
			}
			return
		}
		if twice, err := s.Canonical(once); string(twice) != string(once) {
			t.Fatalf("%s became %s, %v", once, twice, err)
		}
	})
}
