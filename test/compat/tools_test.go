package compat

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/frozen"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// Rules name the built-in tools, and hooks read their arguments.
func TestFrozenTools(t *testing.T) {
	handbook, err := os.ReadFile("../../internal/context/knowledge/testdata/v1.bridle")
	check(t, err)
	w := ht.New(t, ht.Setup{
		Recipe: `
			[memory]
			scope = "all"
			[retrieval]
			enabled = true
			[[knowledge]]
			source = "handbook.bridle"
			[[agent]]
			name = "helper"
			description = "Helps."
			recipe = "helper.toml"
			[[guest]]
			source = "builtin:todo"
			grants = { state = true }
			[[guest]]
			source = "builtin:fetch"
			grants = { http = ["example.com"] }`,
		Beside: map[string]string{"handbook.bridle": string(handbook), "helper.toml": ""},
		Files:  map[string]string{".agents/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies.\n---\nTidy up."},
	})
	s := w.Session(host.SessionOptions{})
	check(t, s.SetGoal(t.Context(), "finish"))
	var lines []string
	for _, planning := range []bool{false, true} {
		check(t, s.SetPlanning(t.Context(), planning))
		tools, err := s.Tools(t.Context())
		check(t, err)
		for _, tool := range tools {
			if tool.Finding.Verdict != event.Deny {
				var schema frozen.Schema
				check(t, json.Unmarshal(tool.InputSchema, &schema))
				lines = append(lines, schema.Keys(tool.Name, nil, true)...)
			}
		}
	}
	frozen.Check(t, "tools.txt", lines)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
