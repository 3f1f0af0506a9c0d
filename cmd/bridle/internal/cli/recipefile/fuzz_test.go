package recipefile

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/bridle/bridle/abi"
)

// readBack returns one key of a guest's entry in JSON, and fails if the entry has
// anything else but its name and source.
func readBack(t *testing.T, g Guest, key string) []byte {
	var file map[string][]map[string]any
	if _, err := toml.Decode(g.String(), &file); err != nil || len(file) != 1 || len(file["guest"]) != 1 || len(file["guest"][0]) != 3 {
		t.Fatalf("the entry is not one guest with its %s (%v):\n%s", key, err, g)
	}
	encoded, err := json.Marshal(file["guest"][0][key])
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// What is written to the recipe grants what the flags name, and no more.
func FuzzGrants(f *testing.F) {
	f.Add("rewrite", "read=docs/**")
	f.Add("state=true", `http=a", "*`)
	f.Add("env=A\n[[guest]]\x7f", "env=\u202eB")
	f.Add("read=\xff", "clock")
	f.Add("rewrite=", "memory=false")
	f.Fuzz(func(t *testing.T, a, b string) {
		parsed, err := ParseGrants([]string{a, b})
		if err != nil {
			return
		}
		var written abi.Grants
		if err := json.Unmarshal(readBack(t, Guest{Grants: parsed}, "grants"), &written); err != nil || !reflect.DeepEqual(written, parsed) {
			t.Fatalf("%+v was written as %+v (%v)", parsed, written, err)
		}
		for _, spelt := range SpellGrants(written) {
			if name, _, _ := strings.Cut(spelt, " "); !strings.HasPrefix(a, name) && !strings.HasPrefix(b, name) {
				t.Errorf("%s is granted, and was not asked for", spelt)
			}
		}
	})
}

// The guest that is tried gets the config that is written to the recipe.
func FuzzConfig(f *testing.F) {
	f.Add("limit=3", `paths=["a", "b"]`)
	f.Add("a.b=make test", "a.c=1 # no comment")
	f.Add("a=1 #\n", "b='''\n}\n[[mcp]]\n#'''")
	f.Add("x=1", "y=1, z=2")
	f.Add("}\n[[mcp]]\n#=1", "size=inf")
	f.Fuzz(func(t *testing.T, a, b string) {
		c, err := ParseConfig([]string{a, b})
		if err != nil {
			return
		}
		if written := readBack(t, Guest{Config: c}, "config"); string(written) != string(c.JSON) {
			t.Errorf("%s was written as %s", c.JSON, written)
		}
	})
}
