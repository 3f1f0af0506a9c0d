package gate_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

func TestAPanicInAToolFailsOnlyItsCall(t *testing.T) {
	spec := abi.ToolSpec{Name: "faulty", InputSchema: json.RawMessage(`{"type":"object"}`)}
	tool := gate.MustTool(spec, gate.Traits{ReadOnly: true}, func(_ *rule.Set, args struct{ Panic string }) (gate.Plan, error) {
		if args.Panic == "plan" {
			panic("no plan")
		}
		return gate.TextPlan(func(context.Context) (string, error) {
			if args.Panic == "run" {
				return strings.Fields("")[0], nil
			}
			return "fine", nil
		}), nil
	})
	var state fold.State
	log := journal.Scratch(state.Apply)
	rules := rule.NewSet(workspace.Workspace{Root: t.TempDir()}, rule.DangerFullAccess, false, nil)
	g := &gate.Gate{
		Tools: []*gate.Tool{tool}, Log: log, Hooks: hook.NewChain(nil, log, &state),
		Rules:  func() *rule.Set { return rules },
		Budget: func() error { return nil },
	}

	// Calls that only read run side by side: the last on this goroutine, and the others each on a new one.
	const ran, refused = "The call failed on a fault in Bridle (panic at gate/panic_test.go:", "faulty cannot take this call: a fault in Bridle (panic at gate/panic_test.go:"
	cases := []struct {
		panic  string
		status event.Status
		says   string
	}{{"run", event.Ran, ran}, {"plan", event.Refused, refused}, {"", event.Ran, "fine"}, {"run", event.Ran, "index out of range"}}
	var calls []gate.Call
	for _, c := range cases {
		calls = append(calls, gate.Call{Tool: "faulty", Args: []byte(`{"panic":"` + c.panic + `"}`)})
	}
	results, err := g.Do(t.Context(), calls...)
	if err != nil || len(results) != len(cases) {
		t.Fatalf("got %+v, %v", results, err)
	}
	for i, c := range cases {
		if got := results[i]; got.Status != c.status || got.IsError != (c.panic != "") || !strings.Contains(got.Content, c.says) {
			t.Errorf("call %d: got %+v, want %q", i, got, c.says)
		}
	}
	if open := state.OpenCalls(); len(open) > 0 {
		t.Errorf("the journal has no result for %+v", open)
	}
}
