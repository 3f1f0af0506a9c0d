package script_test

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
)

// conversation folds messages in which the user and the model take turns.
func conversation(messages ...string) *surface.Surface {
	s := &surface.Surface{NewEncoder: model.NewEncoder}
	s.Apply(event.Event{Data: event.RequestHeader{Encoding: surface.Encoding}})
	for i, text := range messages {
		if i%2 == 0 {
			s.Apply(event.Event{Data: event.UserMessage{Text: text}})
		} else {
			s.Apply(event.Event{Data: event.AssistantMessage{Text: text}})
		}
	}
	return s
}

func request(t *testing.T, messages ...string) surface.Request {
	t.Helper()
	req, err := conversation(messages...).Request()
	if err != nil {
		t.Fatal(err)
	}
	return req
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func mustParse(t *testing.T, text string) model.Model {
	t.Helper()
	m, err := model.ParseScript("demo.toml", []byte(text))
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
	got, err := m.Generate(t.Context(), request(t, "look"), model.Watcher{})
	if err != nil || got.Text != "Looking." || !reflect.DeepEqual(got.Calls, []event.Call{{Tool: "read", Arguments: `{"path":"a.go"}`}}) {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = m.Generate(t.Context(), request(t, "go"), model.Watcher{})
	wantError(t, err, `does not contain "look"`)
	_, err = m.Generate(t.Context(), request(t, "look for hunter2"), model.Watcher{})
	wantError(t, err, "string 1 of reject")
	ask, err := conversation().SummaryRequest(event.SummaryRequest{})
	if err != nil {
		t.Fatal(err)
	}
	if summary, err := m.Generate(t.Context(), ask, model.Watcher{}); summary.Text != "So far, a.go was read." {
		t.Errorf("the summary is %q, %v", summary.Text, err)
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
			got, err := m.Generate(t.Context(), request(t, test.messages...), model.Watcher{Text: func(s string) { shown += s }})
			if err != nil || !reflect.DeepEqual(got, test.want) || shown != got.Text {
				t.Errorf("got %+v, %v, and was shown %q", got, err, shown)
			}
		}
		_, err := m.Generate(t.Context(), request(t, "go", "Looking.", "on", "Done.", "more"), model.Watcher{})
		wantError(t, err, "demo.toml:9: the script ends here", "reply 3")
	}
}

func TestExpectAndReject(t *testing.T) {
	m := mustParse(t, `[[reply]]
expect = ["say \"<hi>\"\n", '"role":"user"']
reject = ['pass"word']
text = "ok"`)
	const greeting = "say \"<hi>\"\n"
	if _, err := m.Generate(t.Context(), request(t, greeting), model.Watcher{}); err != nil {
		t.Error(err)
	}
	_, err := m.Generate(t.Context(), request(t, "say hi"), model.Watcher{})
	wantError(t, err, `demo.toml:2: the request does not contain "say`)
	for _, leak := range []string{greeting + `pass"word`, `{"content":"pass\"word"}`} {
		_, err = m.Generate(t.Context(), request(t, leak), model.Watcher{})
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
		_, err := model.ParseScript("demo.toml", []byte(text))
		wantError(t, err, want...)
	}
}

func TestTheManualsScriptRuns(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/models.md")
	if err != nil {
		t.Fatal(err)
	}
	script := regexp.MustCompile("(?s)```toml\n(# demo.toml.*?)```").FindSubmatch(page)
	if script == nil {
		t.Fatal("the page has no script")
	}
	reply, err := mustParse(t, string(script[1])).Generate(t.Context(), request(t), model.Watcher{})
	if err != nil || len(reply.Calls) != 1 {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func FuzzParseScript(f *testing.F) {
	f.Add("version = 1\nsummary = 's'\n[[reply]]\ntext = 'hello'")
	f.Add("[[reply]]\n[[reply.call]]\ntool = 'read'\nargs = { path = 'a' }")
	f.Fuzz(func(t *testing.T, text string) {
		script, err := model.ParseScript("s.toml", []byte(text))
		if (script == nil) == (err == nil) || err != nil && !strings.HasPrefix(err.Error(), "s.toml") {
			t.Errorf("got %v, %v; want a script, or an error that names the file", script, err)
		}
	})
}
