package model

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
)

func mustParse(t *testing.T, text string) Model {
	t.Helper()
	m, err := ParseScript("demo.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// Never write the fixture anew: it stands for the scripts that users keep.
func TestVersionOneIsReadWhole(t *testing.T) {
	fixture, err := os.ReadFile("testdata/script-v1.toml")
	if err != nil {
		t.Fatal(err)
	}
	m := mustParse(t, string(fixture))
	got, err := m.Generate(t.Context(), request(t, "look"), Watcher{})
	if err != nil || got.Text != "Looking." || !reflect.DeepEqual(got.Calls, []event.Call{{Tool: "read", Arguments: `{"path":"a.go"}`}}) {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = m.Generate(t.Context(), request(t, "go"), Watcher{})
	wantError(t, err, `does not contain "look"`)
	_, err = m.Generate(t.Context(), request(t, "look for hunter2"), Watcher{})
	wantError(t, err, "string 1 of reject")
	if summary := m.(*script).summary; summary != "So far, a.go was read." {
		t.Errorf("the summary is %q", summary)
	}
}

func TestTheRequestPicksTheReply(t *testing.T) {
	const text = `version = 1
[[reply]]
text = "Looking."
[[reply.call]]
tool = "read"
args = { limit = 3, path = "a.go" }
[[reply.call]]
tool = "ls"
[[reply]]
text = """
Done.
"""
`
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		m := mustParse(t, saved)
		for _, test := range []struct {
			messages []string
			want     event.AssistantMessage
		}{
			{[]string{"go", "Looking.", "on"}, event.AssistantMessage{Text: "Done.\n", FinishReason: "stop", Scripted: true}},
			{[]string{"go"}, event.AssistantMessage{
				Text: "Looking.", FinishReason: "tool_calls", Scripted: true,
				Calls: []event.Call{{Tool: "read", Arguments: `{"limit":3,"path":"a.go"}`}, {Tool: "ls", Arguments: "{}"}},
			}},
		} {
			var shown string
			got, err := m.Generate(t.Context(), request(t, test.messages...), Watcher{Text: func(s string) { shown += s }})
			if err != nil || !reflect.DeepEqual(got, test.want) || shown != got.Text {
				t.Errorf("got %+v, %v, and was shown %q", got, err, shown)
			}
		}
		_, err := m.Generate(t.Context(), request(t, "go", "Looking.", "on", "Done.", "more"), Watcher{})
		wantError(t, err, "demo.toml:9: the script ends here", "reply 3")
	}
}

func TestExpectAndReject(t *testing.T) {
	m := mustParse(t, `[[reply]]
expect = ["say \"<hi>\"\n", '"role":"user"']
reject = ['pass"word']
text = "ok"`)
	const greeting = "say \"<hi>\"\n"
	if _, err := m.Generate(t.Context(), request(t, greeting), Watcher{}); err != nil {
		t.Error(err)
	}
	_, err := m.Generate(t.Context(), request(t, "say hi"), Watcher{})
	wantError(t, err, `demo.toml:2: the request does not contain "say`)
	for _, leak := range []string{greeting + `pass"word`, `{"content":"pass\"word"}`} {
		_, err = m.Generate(t.Context(), request(t, leak), Watcher{})
		if wantError(t, err, "demo.toml:3: the request contains string 1 of reject"); err != nil && strings.Contains(err.Error(), "word") {
			t.Errorf("the error repeats the rejected text: %v", err)
		}
	}
}

func TestBadScripts(t *testing.T) {
	for text, want := range map[string][]string{
		"":                                      {"demo.toml:1:", "no replies"},
		"\nversion = 2":                         {"demo.toml:2:", "version 2"},
		"[[reply]]\ntxt = 'a'":                  {"demo.toml:2:", `did you mean "text"`},
		"[[reply]]\ntext = 'a'\n[[reply]]":      {"demo.toml:3:", "says nothing"},
		"[[reply]]\n[[reply.call]]\nargs = {}":  {"demo.toml:2:", "names no tool"},
		"[[reply]]\n[[reply.call]]\nargs = 'a'": {"demo.toml:3:", "table"},
		"[[reply]]\ntext = 'a'\nexpect = ['']":  {"demo.toml:3:", "empty string"},
		"[[reply]]\ntext = 'a'\nreject = ['']":  {"demo.toml:3:", "empty string"},
	} {
		_, err := ParseScript("demo.toml", []byte(text))
		wantError(t, err, want...)
	}
}

func TestTheManualsScriptRuns(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/models.md")
	if err != nil {
		t.Fatal(err)
	}
	script := regexp.MustCompile("(?s)```toml\n(# demo.toml.*?)```").FindSubmatch(page)
	if script == nil {
		t.Fatal("the page has no script")
	}
	reply, err := mustParse(t, string(script[1])).Generate(t.Context(), request(t), Watcher{})
	if err != nil || len(reply.Calls) != 1 {
		t.Errorf("got %+v, %v", reply, err)
	}
}
