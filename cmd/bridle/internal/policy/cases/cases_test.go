package cases

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/rule"
)

func TestVersion1IsStillRead(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.toml")
	if err != nil {
		t.Fatal(err)
	}
	list, err := Parse("v1.toml", data)
	if err != nil || len(list) != 2 {
		t.Fatal(list, err)
	}
	if c := list[0]; c.Name != "one call" || c.preset != rule.ReadOnly || fmt.Sprint(c.allow) != "[read]" || c.Files["docs/a.md"] != "text" {
		t.Errorf("got %+v", c)
	}
	var got []Step
	for _, c := range list {
		for _, step := range c.Steps {
			step.at = tomlfile.Place{}
			got = append(got, step)
		}
	}
	want := []Step{
		{Event: "pre_tool_use", Tool: "read", Args: []byte(`{"path":"a"}`), Result: new("gone"), IsError: true, Expect: &Expect{
			Verdict: "allow", Audit: "ask", By: "lint", Reason: "rewrote", Args: []byte(`{"path":"b"}`), Text: new("none"), Lacks: []string{"gone"}, Failed: true,
		}},
		{Event: "pre_context", Source: "skill:notes", Text: "hello"},
		{Event: "pre_tool_use", Tool: "job", Args: []byte("{}"), Expect: &Expect{Verdict: "deny"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAFileThatIsNewerOrTooLargeIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"future = 1\nversion = 2":      "upgrade Bridle",
		"version = 0":                  "write version = 1",
		strings.Repeat("#", maxFile+1): "larger than the 4 MiB",
	} {
		if _, err := Parse("c.toml", []byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40q gives %v, want %s", text, err, want)
		}
	}
}
