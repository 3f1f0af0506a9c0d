package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// recipes stands in for an application's embedded files. Its model is scripted,
// so that the examples need no server.
var recipes = fstest.MapFS{
	"agent.toml": {Data: []byte(`
model.script = "script.toml"
context.instructions = false
permissions.ask = ["write(*.md)"]
permissions.deny = ["write(LICENSE)"]

[[guest]]
source = "host:shop"
`)},
	"script.toml": {Data: []byte(`
[[reply]]
call = [{ tool = "shop__stock", args = { item = "tea" } }, { tool = "write", args = { path = "go.mod", content = "" } }]

[[reply]]
text = "There are 12 left."
`)},
}

// openExample opens a host and a session in temporary folders.
func openExample(shop host.Component, opts host.SessionOptions) (s *host.Session, done func()) {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	h, err := host.Open(ctx, host.Options{FS: recipes, Recipe: "agent.toml", DataDir: exampleData, Components: map[string]host.Component{"shop": shop}})
	if err != nil {
		log.Fatal(err)
	}
	opts.Workspace = dir
	if s, err = h.NewSession(ctx, opts); err != nil {
		log.Fatal(err)
	}
	return s, func() {
		h.Close()
		os.RemoveAll(dir)
	}
}

// An application adds a hook and a tool, runs a turn, and watches its events.
func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	shop := host.Component{
		Hooks: map[abi.Event]host.Hook{abi.PreToolUse: func(_ context.Context, call abi.Hook) (abi.Decision, error) {
			if len(call.Effects) > 0 && call.Effects[0].Path == "go.mod" {
				return abi.Block("dependencies are frozen"), nil
			}
			return abi.Continue(), nil
		}},
		Tools: []host.Tool{{Name: "stock", Run: func(context.Context, json.RawMessage) (string, error) { return "12", nil }}},
	}
	ctx := context.Background()
	h, err := host.Open(ctx, host.Options{FS: recipes, Recipe: "agent.toml", DataDir: dir, Components: map[string]host.Component{"shop": shop}})
	if err != nil {
		panic(err)
	}
	defer h.Close()
	s, err := h.NewSession(ctx, host.SessionOptions{Dir: dir, OnEvent: func(e event.Event) {
		if result, ok := e.Data.(event.ToolResult); ok {
			fmt.Println(result.Tool, "→", result.Content)
		}
	}})
	if err != nil {
		panic(err)
	}
	result, err := s.Run(ctx, "How much tea is left?")
	fmt.Println(result.Text, err)
	// Output:
	// shop__stock → 12
	// write → Not run: blocked by hook shop: dependencies are frozen.
	// There are 12 left. <nil>
}

// A provider adds context at the start of each turn.
func ExampleComponent_provider() {
	shop := host.Component{Provider: func(_ context.Context, request abi.ContextRequest) ([]abi.Item, error) {
		if !strings.Contains(request.Query, "tea") {
			return nil, nil
		}
		return []abi.Item{{ID: "tea", Text: "Tea is sold by the 100 g.", Relevance: 0.9}}, nil
	}}
	s, done := openExample(shop, host.SessionOptions{OnEvent: func(e event.Event) {
		if m, ok := e.Data.(event.ContextMessage); ok {
			fmt.Println(m.Source+":", m.Text)
		}
	}})
	defer done()

	if _, err := s.Run(context.Background(), "How much tea is left?"); err != nil {
		panic(err)
	}
	// Output: shop: Tea is sold by the 100 g.
}

// An approver decides on the calls that a rule or a hook asks about.
func ExampleApprover() {
	approve := func(_ context.Context, r host.ApprovalRequest) (event.Approval, error) {
		fmt.Println("may I", r.Tool, string(r.Args), "under", r.Findings[0].Name)
		return event.Approval{Outcome: event.AllowedOnce, By: "example"}, nil
	}
	s, done := openExample(host.Component{}, host.SessionOptions{Approvers: []host.Approver{approve}})
	defer done()

	result, err := s.CallTool(context.Background(), host.Call{Tool: "write", Args: json.RawMessage(`{"path":"NEWS.md","content":"hi"}`)})
	fmt.Println(result.Status, err)
	// Output:
	// may I write {"content":"hi","path":"NEWS.md"} under write(*.md)
	// ran <nil>
}

// A call that the application has approved skips only the asking.
func ExampleSession_CallTool() {
	s, done := openExample(host.Component{}, host.SessionOptions{})
	defer done()

	for _, call := range []host.Call{
		{Tool: "write", Args: json.RawMessage(`{"path":"NEWS.md","content":""}`)},
		{Tool: "write", Args: json.RawMessage(`{"path":"NEWS.md","content":""}`), Approved: true},
		{Tool: "write", Args: json.RawMessage(`{"path":"LICENSE","content":""}`), Approved: true},
	} {
		result, err := s.CallTool(context.Background(), call)
		fmt.Println(result.Status, err)
	}
	// Output:
	// refused <nil>
	// ran <nil>
	// refused <nil>
}

// exampleData is the examples' data folder. They share it, so that guests are compiled once.
var exampleData string

func TestMain(m *testing.M) {
	var err error
	exampleData, err = os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(exampleData)
	m.Run()
}
