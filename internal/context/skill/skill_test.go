package skill

import (
	"strings"
	"testing"
)

var files = map[string]Skill{
	"---\nname: pdf\ndescription: Fills forms\n---\n\n# PDF\nSteps":                           {Name: "pdf", Description: "Fills forms", Body: "# PDF\nSteps"},
	"---\ndescription: Use when: a form [1] is #2\nmetadata:\n  name: other\n---\nA\n---\nB":  {Name: "folder", Description: "Use when: a form [1] is #2", Body: "A\n---\nB"},
	"\n---  \nname: \"pdf\"\n# a comment\ndescription: >-\n  Two lines,\n  note: one\n---\nA": {Name: "pdf", Description: "Two lines, note: one", Body: "A"},
	"---\ndescription: 'It''s \"quoted\"\n  over lines'\n---\nA":                              {Name: "folder", Description: `It's "quoted" over lines`, Body: "A"},
	"---\ndescription: \"A \\\"b\\\"\\nc\"\n---\nA":                                           {Name: "folder", Description: `A "b" c`, Body: "A"},
	"---\nname: pdf # short\ndescription: \"Forms\" # long\n---\nA":                           {Name: "pdf", Description: "Forms", Body: "A"},
	"---\n  \"Name\": pdf\n  description: |2\n    Fixes\n    #12\n---\nA":                     {Name: "pdf", Description: "Fixes #12", Body: "A"},
	"---\nname: C++ & Rust\n---\nA":                                                           {Name: "folder", Description: "A", Body: "A"},
	"# No front matter\nSteps":                                                                {Name: "folder", Description: "No front matter", Body: "# No front matter\nSteps"},
}

func TestParse(t *testing.T) {
	for text, want := range files {
		if got, manual, err := parse("folder", text); got != want || manual || err != nil {
			t.Errorf("%q gave %+v, %t, %v", text, got, manual, err)
		}
	}
	if _, manual, _ := parse("folder", "---\ndisable-model-invocation: true\n---\nA"); !manual {
		t.Error("a skill for people only was taken for the model's")
	}
	for _, text := range []string{"", "---\nname: a\n", "---\nname: a\n---\n", "---\nname: <a>\n---\nA"} {
		if _, _, err := parse("<folder>", text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range files {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, _, err := parse("folder", text); err == nil && (strings.Contains(s.Name+s.Description, "\n") || !strings.Contains(text, s.Body)) {
			t.Errorf("got %+v", s)
		}
	})
}
