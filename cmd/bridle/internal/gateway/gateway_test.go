package gateway

import (
	"cmp"
	"encoding/json"
	"slices"
	"testing"
)

// Whatever a guest or a server gives as a schema, a client gets one that MCP allows, or none.
func FuzzStrictSchema(f *testing.F) {
	f.Add(`{"type":["object","null"],"properties":{"a":true,"b":false,"c":null,"d":{}},"required":null}`)
	f.Add(`{"properties":null}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, schema string) {
		strict, err := strictSchema(json.RawMessage(schema))
		if err != nil {
			return
		}
		var root, properties map[string]json.RawMessage
		err = cmp.Or(json.Unmarshal(strict, &root), json.Unmarshal(root["properties"], &properties))
		if err != nil || string(root["type"]) != `"object"` || string(root["required"]) == "null" {
			t.Fatalf("got %s (%v)", strict, err)
		}
		for _, property := range properties {
			if slices.Contains([]string{"true", "false", "null"}, string(property)) {
				t.Errorf("%s has a bare property", strict)
			}
		}
	})
}
