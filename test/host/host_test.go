package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

type (
	components = map[string]host.Component
	replies    = []modeltest.Reply
	texts      = map[string]string
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// callTool makes a governed call.
func callTool(t testing.TB, s *host.Session, tool, args string) event.ToolResult {
	t.Helper()
	result, err := s.CallTool(t.Context(), host.Call{Tool: tool, Args: json.RawMessage(args)})
	must(t, err)
	return result
}

// always is a hook that gives one decision.
func always(d abi.Decision) host.Hook {
	return func(context.Context, abi.Hook) (abi.Decision, error) { return d, nil }
}

// toolOf is a component with one tool of the same name.
func toolOf(name string, readOnly bool, run func(context.Context, json.RawMessage) (string, error)) host.Component {
	return host.Component{Tools: []host.Tool{{Name: name, ReadOnly: readOnly, Run: run}}}
}

func TestOpenRefusesABadSetUp(t *testing.T) {
	run := func(context.Context, json.RawMessage) (string, error) { return "", nil }
	for name, c := range map[string]struct {
		recipe    string
		component host.Component
		want      string
	}{
		"misspelt key":       {recipe: "[permissions]\ndney = []", want: `agent.toml:6: unknown key "permissions.dney"`},
		"misspelt tool":      {recipe: "[permissions]\ndeny = [\"shel\"]", want: `did you mean "shell"`},
		"misspelt component": {recipe: ht.Guest("minr"), want: `no component "minr" (did you mean "mine"?)`},
		"misspelt event":     {ht.Guest("mine"), ht.On("pre_tool_us", always(abi.Continue())), `did you mean "pre_tool_use"`},
		"taken tool name":    {ht.Guest("mine", `name = "read"`), toolOf("read", false, run), `the tool name "read" is taken`},
		"bad tool name":      {ht.Guest("mine"), toolOf("a.b", false, run), `"mine__a.b"`},
		"bad schema": {
			ht.Guest("mine"), host.Component{Tools: []host.Tool{{Name: "t", Run: run, InputSchema: json.RawMessage(`{"type":"string"}`)}}}, `"object"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := ht.Prepare(t, ht.Setup{Recipe: c.recipe, Components: components{"mine": c.component}})
			_, err := host.Open(t.Context(), w.Options)
			if !errors.Is(err, host.ErrRecipe) {
				t.Fatalf("got %v, want ErrRecipe", err)
			}
			ht.Contains(t, err.Error(), c.want)
		})
	}
}

func TestAComponentThatTheRecipeOmitsIsReported(t *testing.T) {
	w := ht.New(t, ht.Setup{Components: components{"guard": ht.On(abi.PreToolUse, always(abi.Block("no")))}})
	equal(t, "the number of warnings", len(w.Warnings()), 1)
	ht.Contains(t, w.Warnings()[0], `source = "host:guard"`)
}

func TestOpenReadsNoFoundRecipeUnlessAsked(t *testing.T) {
	w := ht.Prepare(t, ht.Setup{Files: texts{"harness.toml": "[permissions]\ndeny = [\"read(a)\"]", "a": "1", "b": "2"}})
	ht.WriteFiles(t, w.Options.DataDir, texts{"harness.toml": "[context]\ninstructions = false\n[permissions]\ndeny = [\"read(b)\"]"})
	t.Chdir(w.Workspace)
	for _, want := range []event.Status{event.Ran, event.Refused} {
		w.Reopen()
		s := w.Session(host.SessionOptions{})
		equal(t, "reading a", callTool(t, s, "read", `{"path":"a"}`).Status, want)
		equal(t, "reading b", callTool(t, s, "read", `{"path":"b"}`).Status, want)
		w.Options.Recipe, w.Options.Discover = "", w.Workspace
	}
}

func TestWithNoModelOnlyCallsWork(t *testing.T) {
	w := ht.Prepare(t, ht.Setup{Files: texts{"a": "text"}})
	w.Options.Recipe, w.Options.FS = "r.toml", fstest.MapFS{"r.toml": {Data: []byte("[context]\ninstructions = false")}}
	w.Reopen()
	s := w.Session(host.SessionOptions{})
	if _, err := s.Run(t.Context(), "hello"); !errors.Is(err, host.ErrRecipe) {
		t.Errorf("got %v, want ErrRecipe", err)
	}
	ht.Contains(t, callTool(t, s, "read", `{"path":"a"}`).Content, "text")
}

func TestResume(t *testing.T) {
	w := ht.New(t, ht.Setup{Replies: replies{ht.Say("first answer"), ht.Say("second answer")}})
	s := w.Session(host.SessionOptions{Tenant: "acme"})
	_, err := s.Run(t.Context(), "first prompt")
	must(t, err)

	acme := host.SessionOptions{Tenant: "acme"}
	if _, err := w.Resume(t.Context(), s.ID(), acme); !errors.Is(err, host.ErrHeld) {
		t.Errorf("a second holder got %v, want ErrHeld", err)
	}
	w.Reopen()
	if _, err := s.Run(t.Context(), "late"); !errors.Is(err, host.ErrClosed) {
		t.Errorf("a closed session got %v, want ErrClosed", err)
	}
	for _, id := range []string{s.ID(), "../../nothing"} {
		if _, err := w.Resume(t.Context(), id, host.SessionOptions{Tenant: "other"}); !errors.Is(err, host.ErrNotFound) {
			t.Errorf("another tenant got %v for %s, want ErrNotFound", err, id)
		}
	}
	if _, err := w.Resume(t.Context(), s.ID(), host.SessionOptions{Tenant: "acme", Dir: t.TempDir()}); err == nil {
		t.Error("the session was resumed from another workspace")
	}

	s, err = w.Resume(t.Context(), s.ID(), acme)
	must(t, err)
	_, err = s.Run(t.Context(), "second prompt")
	must(t, err)
	ht.Contains(t, w.Sent(), "first prompt", "first answer", "second prompt")
	equal(t, "the number of headers", len(ht.All[event.RequestHeader](w, s)), 1)
	equal(t, "the last turn", ht.All[event.TurnEnd](w, s)[1].Turn, 2)
}

func TestBuiltInProtections(t *testing.T) {
	w := ht.Prepare(t, ht.Setup{Files: texts{".git/config": "", "team.toml": "[context]\ninstructions = false"}})
	w.Options.Recipe = filepath.Join(w.Workspace, "team.toml")
	w.Options.DataDir = filepath.Join(w.Workspace, "data")
	w.Options.Overrides.Allow = []string{"write", "read"}
	for preset, want := range map[string]event.Status{"workspace-write": event.Refused, "danger-full-access": event.Ran} {
		w.Options.Overrides.Preset = preset
		w.Reopen()
		s := w.Session(host.SessionOptions{})
		for _, path := range []string{".git/hooks/pre-commit", ".git/config", "harness.toml", "team.toml"} {
			equal(t, preset+": writing "+path, callTool(t, s, "write", `{"path":"`+path+`","content":"context.instructions = false"}`).Status, want)
		}
		equal(t, preset+": reading the journal", callTool(t, s, "read", `{"path":"data/journal/journal.db"}`).Status, event.Refused)
		equal(t, preset+": writing the cache", callTool(t, s, "write", `{"path":"data/cache/wasm/x","content":""}`).Status, event.Refused)
	}
	if _, err := os.Stat(filepath.Join(w.Options.DataDir, "cache", "wasm", "x")); err == nil {
		t.Error("the cache was written to")
	}
}

func TestMistakesOfTheApplicationAreRefusedAtOnce(t *testing.T) {
	w := ht.New(t, ht.Setup{})
	s, ctx, huge := w.Session(host.SessionOptions{}), t.Context(), strings.Repeat("x", 16<<20+1)
	open := func(c host.Component) error {
		opts := w.Options
		opts.Components = components{"mine": c}
		_, err := host.Open(ctx, opts)
		return err
	}
	_, prompt := s.Run(ctx, huge)
	_, _, listing := w.Tools(ctx, host.SessionOptions{Workspace: w.Workspace, Restriction: event.Restriction{Preset: "read-all"}})
	for want, err := range map[string]error{
		"the prompt is over the limit of 16 MiB": prompt,
		"the text is over the limit of 16 MiB":   s.Inject(ctx, "app", huge),
		"the goal is over the limit of 16 MiB":   s.SetGoal(ctx, huge),
		"read-all":                               listing,
		`tool "added" has no Run`:                s.AddTool(host.Tool{Name: "added"}),
		`"mine": tool "given" has no Run`:        open(toolOf("given", false, nil)),
		`"mine": its pre_prompt hook is nil`:     open(ht.On(abi.PrePrompt, nil)),
	} {
		ht.Contains(t, fmt.Sprint(err), want)
	}
}
