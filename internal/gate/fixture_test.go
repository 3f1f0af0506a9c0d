package gate_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// tester is what the tests of package testing and of package rapid share.
type tester interface {
	Helper()
	Context() context.Context
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// fixture is a gate with two tools, read and write. Each takes a path, has the
// effect of its name on it, and touches no file.
type fixture struct {
	gate.Gate
	t     tester
	state fold.State
	rules *rule.Set
	// overBudget is what the budget says.
	overBudget error
	// links say where a path leads. A path that leads to "" cannot be planned.
	links map[string]string
	// work, if set, gives the result of a call that runs.
	work func(ctx context.Context, path string) string

	mu     sync.Mutex
	ran    []string
	events []event.Data
}

type pathArgs struct {
	Path string `json:"path"`
	Note string `json:"note,omitempty"`
}

// setup takes rules such as "deny write(a)", under the preset workspace-write.
func setup(t tester, rules ...string) *fixture {
	f := &fixture{t: t, links: map[string]string{}}
	f.setRules(rules...)
	f.Tools = []*gate.Tool{f.tool(abi.Read), f.tool(abi.Write)}
	f.Rules = func() *rule.Set { return f.rules }
	f.Budget = func() error { return f.overBudget }
	f.Log = journal.Scratch(f.record)
	f.setHooks()
	return f
}

func (f *fixture) record(e event.Event) {
	f.state.Apply(e)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, e.Data)
}

func (f *fixture) tool(kind abi.EffectKind) *gate.Tool {
	return gate.BuiltIn(string(kind), "", gate.Traits{ReadOnly: kind == abi.Read}, func(_ *rule.Set, args pathArgs) (gate.Plan, error) {
		path, linked := f.links[args.Path]
		if !linked {
			path = args.Path
		}
		if path == "" {
			return gate.Plan{}, fmt.Errorf("%q leads nowhere", args.Path)
		}
		plan := gate.TextPlan(func(ctx context.Context) (string, error) {
			f.mu.Lock()
			f.ran = append(f.ran, path)
			f.mu.Unlock()
			if f.work != nil {
				return f.work(ctx, path), nil
			}
			return "did " + path, nil
		})
		plan.Effects = []abi.Effect{{Kind: kind, Path: path}}
		plan.Seen = func(content string) *event.FileSeen { return &event.FileSeen{Path: content} }
		return plan, nil
	})
}

func (f *fixture) setRules(lines ...string) {
	var rules []rule.Rule
	for _, line := range lines {
		word, text, _ := strings.Cut(line, " ")
		var verdict event.Verdict
		must(f.t, verdict.UnmarshalText([]byte(word)))
		r, err := rule.Parse(text, verdict, "test")
		must(f.t, err)
		rules = append(rules, r)
	}
	f.rules = rule.NewSet(workspace.Workspace{Root: "/no/such/workspace"}, rule.WorkspaceWrite, false, rules)
}

// setHooks names the hooks h0, h1 and so on.
func (f *fixture) setHooks(hooks ...hook.Hook) {
	hooks = slices.Clone(hooks)
	for i := range hooks {
		hooks[i].Name = fmt.Sprint("h", i)
	}
	f.Hooks = hook.NewChain(hooks, f.Log, &f.state)
}

// do makes one call, and checks that the journal agrees with what happened.
func (f *fixture) do(call gate.Call) event.ToolResult {
	f.t.Helper()
	before := len(f.ran)
	results, err := f.Do(f.t.Context(), call)
	must(f.t, err)
	ran := len(f.ran) > before
	equal(f.t, "whether the decision lets it run", last[event.GateDecision](f).Runs(), ran)
	equal(f.t, "whether the result says that it ran", results[0].Status == event.Ran, ran)
	equal(f.t, "the number of open calls", f.openCalls(), 0)
	return results[0]
}

// openCalls counts the calls for which the journal has no result.
func (f *fixture) openCalls() int { return len(all[event.ToolCall](f)) - len(all[event.ToolResult](f)) }

// wantRan checks the paths of the calls that have run, in order and between spaces.
func (f *fixture) wantRan(paths string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	equal(f.t, "what ran", strings.Join(f.ran, " "), paths)
}

func all[Data event.Data](f *fixture) (found []Data) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.events {
		if data, ok := e.(Data); ok {
			found = append(found, data)
		}
	}
	return found
}

func last[Data event.Data](f *fixture) Data {
	f.t.Helper()
	found := all[Data](f)
	if len(found) == 0 {
		f.t.Fatalf("the journal has no %T", *new(Data))
	}
	return found[len(found)-1]
}

func argsFor(path string) json.RawMessage { return fmt.Appendf(nil, `{"path":%q}`, path) }
func read(path string) gate.Call          { return gate.Call{Tool: "read", Args: argsFor(path)} }
func write(path string) gate.Call         { return gate.Call{Tool: "write", Args: argsFor(path)} }

// on returns a hook for one event, with the rewrite grant.
func on(at abi.Event, decide func(context.Context, abi.Hook) (abi.Decision, error)) hook.Hook {
	call := func(ctx context.Context, ev abi.Hook) (abi.Decision, []event.GuestState, error) {
		decision, err := decide(ctx, ev)
		return decision, nil, err
	}
	return hook.Hook{Events: []abi.Event{at}, Rewrite: true, Call: call}
}

func always(at abi.Event, decision abi.Decision) hook.Hook {
	return on(at, func(context.Context, abi.Hook) (abi.Decision, error) { return decision, nil })
}

// whenPath returns a pre_tool_use hook that continues at every other path.
func whenPath(path string, decision abi.Decision) hook.Hook {
	return on(abi.PreToolUse, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		if ev.Effects[0].Path == path {
			return decision, nil
		}
		return abi.Continue(), nil
	})
}

func redirect(path string) hook.Hook { return always(abi.PreToolUse, abi.RewriteArgs(argsFor(path))) }

// broken returns a hook that fails, and says continue all the same.
func broken(at abi.Event) hook.Hook {
	return on(at, func(context.Context, abi.Hook) (abi.Decision, error) {
		return abi.Continue(), fmt.Errorf("out of order at %s", at)
	})
}

func audited(h hook.Hook) hook.Hook {
	h.Audit = true
	return h
}

func skipped(h hook.Hook) hook.Hook {
	h.Skip = true
	return h
}

func answer(outcome event.Outcome) gate.Approver {
	return func(context.Context, gate.Question) (event.Approval, error) {
		return event.Approval{Outcome: outcome, By: "test", Reason: "my reason"}, nil
	}
}

// allowAfter returns an approver that allows a call once it has done something else.
func allowAfter(meanwhile func(gate.Question)) gate.Approver {
	return func(_ context.Context, q gate.Question) (event.Approval, error) {
		meanwhile(q)
		return event.Approval{Outcome: event.AllowedOnce}, nil
	}
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func contains(t tester, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
