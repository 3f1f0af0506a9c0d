package schema_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/gate/schema"
)

func derived[Args any](t *testing.T) string {
	t.Helper()
	s, err := schema.For[Args]()
	if err != nil {
		t.Fatal(err)
	}
	return string(s.JSON())
}

func TestASchemaIsDerivedFromAStruct(t *testing.T) {
	type item struct {
		ID string `json:"id" minLength:"1"`
	}
	type args struct {
		Status  string            `json:"status" enum:"met,blocked" description:"Not <a> & not \\u0026"`
		Count   *int              `json:"count,omitempty" minimum:"0" maximum:"86400"`
		Items   []item            `json:"items,omitzero" minItems:"1" maxItems:"8"`
		Headers map[string]string `json:"headers,omitempty"`
		Inputs  json.RawMessage   `json:"inputs,omitempty"`
		Skipped bool              `json:"-"`
	}
	const want = `{"type":"object","properties":{` +
		`"status":{"type":"string","description":"Not <a> & not \\u0026","enum":["met","blocked"]},` +
		`"count":{"type":"integer","minimum":0,"maximum":86400},` +
		`"items":{"type":"array","items":{"type":"object","properties":{"id":{"type":"string","minLength":1}},` +
		`"required":["id"],"additionalProperties":false},"minItems":1,"maxItems":8},` +
		`"headers":{"type":"object","properties":{},"additionalProperties":{"type":"string"}},` +
		`"inputs":{"type":"object","properties":{}}},"required":["status"],"additionalProperties":false}`
	if got := derived[args](t); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := derived[json.RawMessage](t); got != `{"type":"object","properties":{}}` {
		t.Errorf("any object is %s", got)
	}
}

func TestABadTagIsNamed(t *testing.T) {
	_, err := schema.For[struct {
		Size int `json:"size" minimum:"one"`
	}]()
	if err == nil || !strings.Contains(err.Error(), `field Size: minimum cannot be "one"`) {
		t.Errorf("got %v", err)
	}
}
