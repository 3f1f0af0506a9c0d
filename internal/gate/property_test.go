package gate_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// Whatever the hooks say, the verdict is no milder than with none, and what runs
// would run with none too. Every hook that counts has passed what runs.
func TestNoHookWidens(t *testing.T) {
	paths := []string{"a", "b", "/outside"}
	anyPath := rapid.SampledFrom(paths)
	anyRule := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"allow", "ask", "deny"}).Draw(t, "verdict") + " write(" + anyPath.Draw(t, "path") + ")"
	})
	anyDecision := rapid.SampledFrom([]abi.Decision{
		abi.Continue(), abi.RewriteArgs(argsFor("b")), abi.Continue(), abi.RewriteArgs(argsFor("a")), abi.RewriteArgs(argsFor("/outside")),
		abi.Ask(""), abi.Block(""), abi.RewriteArgs([]byte(`{}`)),
		{Action: "allow"},
		{},
	})
	testenv.Check(t, 2000, func(t *rapid.T) {
		lines := rapid.SliceOfN(anyRule, 0, 3).Draw(t, "rules")
		approves := rapid.SliceOf(anyPath).Draw(t, "approved paths")
		attempt := func(path string, hooks ...hook.Hook) *fixture {
			f := setup(t, lines...)
			f.setHooks(hooks...)
			f.Approvers = approvers{func(_ context.Context, q gate.Question) (event.Approval, error) {
				if !slices.Contains(approves, q.Effects[0].Path) {
					return event.Approval{Outcome: event.AllowedOnce}, errors.New("no")
				}
				return event.Approval{Outcome: event.AllowedOnce}, nil
			}}
			f.do(write(path))
			return f
		}

		hooks := make([]hook.Hook, rapid.IntRange(1, 3).Draw(t, "hooks"))
		says := make([]map[string]abi.Decision, len(hooks))
		for i := range hooks {
			says[i] = map[string]abi.Decision{}
			for _, path := range paths {
				says[i][path] = anyDecision.Draw(t, "at "+path)
			}
			hooks[i] = on(abi.PreToolUse, func(_ context.Context, ev abi.Hook) (abi.Decision, error) { return says[i][ev.Effects[0].Path], nil })
			hooks[i].Audit = rapid.IntRange(0, 3).Draw(t, "audit") == 3
			hooks[i].Skip = rapid.Bool().Draw(t, "skip")
		}

		made := anyPath.Draw(t, "path")
		f := attempt(made, hooks...)
		verdict := last[event.GateDecision](f).Verdict
		if plain := last[event.GateDecision](attempt(made)).Verdict; verdict < plain {
			t.Fatalf("the hooks turned %v into %v", plain, verdict)
		}
		if len(f.ran) == 0 {
			return
		}
		final := f.ran[0]
		attempt(final).wantRan(final)
		for i, h := range hooks {
			action := says[i][final].Action
			if !h.Audit && (action == abi.ActionBlock || action == abi.ActionAsk && !slices.Contains(approves, final)) {
				t.Fatalf("%s was written, to which hook %d says %s", final, i, action)
			}
		}
	})
}
