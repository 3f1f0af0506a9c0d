package gate_test

import (
	"context"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
)

func TestAPanicInAToolFailsOnlyItsCall(t *testing.T) {
	type arguments struct {
		Panic string `json:"panic"`
	}
	f := setup(t)
	f.Tools[0] = gate.BuiltIn("faulty", "", gate.Traits{ReadOnly: true}, func(_ *rule.Set, args arguments) (gate.Plan, error) {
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
	results, err := f.Do(t.Context(), calls...)
	if err != nil || len(results) != len(cases) {
		t.Fatalf("got %+v, %v", results, err)
	}
	for i, c := range cases {
		if got := results[i]; got.Status != c.status || got.IsError != (c.panic != "") || !strings.Contains(got.Content, c.says) {
			t.Errorf("call %d: got %+v, want %q", i, got, c.says)
		}
	}
	equal(t, "the number of open calls", f.openCalls(), 0)
}
