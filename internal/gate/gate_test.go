package gate_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/rule"
)

// decisions are cases by name. Each makes one call, by default a write of the path a.
type decisions map[string]struct {
	tool, args string
	approved   bool
	rules      []string
	hooks      []hook.Hook
	approvers  []gate.Approver
	// ran is the path that was written, if any, and says is a part of the result.
	ran, says string
}

func (cases decisions) check(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := setup(t, c.rules...)
			f.setHooks(c.hooks...)
			f.Approvers = c.approvers
			result := f.do(gate.Call{Tool: cmp.Or(c.tool, "write"), Args: []byte(cmp.Or(c.args, `{"path":"a"}`)), Approved: c.approved})
			f.wantRan(c.ran)
			contains(t, result.Content, c.says)
			equal(t, "whether it is an error", result.IsError, c.ran == "")
		})
	}
}

type (
	rules     = []string
	hooks     = []hook.Hook
	approvers = []gate.Approver
)

var yes, no = answer(event.AllowedOnce), answer(event.Rejected)

func TestStep1ChecksTheArguments(t *testing.T) {
	decisions{
		"valid":               {ran: "a", says: "did a"},
		"no such tool":        {tool: "wirte", says: `there is no tool "wirte" (did you mean "write"?); the tools are read, write`},
		"not JSON":            {args: `{"path":`, says: "not valid JSON"},
		"not an object":       {args: `["a"]`, says: "must be a JSON object"},
		"a key is missing":    {args: `{}`, says: `"path" is missing`},
		"an unknown key":      {args: `{"path":"a","mode":1}`, says: `unknown key "mode"`},
		"a repeated key":      {args: `{"path":"a","path":"b"}`, says: "twice"},
		"key in another case": {args: `{"Path":"b"}`, says: `did you mean "path"`},
		"the planner refuses": {args: `{"path":""}`, says: `bad arguments for write: "" leads nowhere`},
	}.check(t)
}

func TestHooksGetCanonicalArguments(t *testing.T) {
	f := setup(t)
	var got []string
	f.setHooks(on(abi.PreToolUse, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		got = append(got, string(ev.Args))
		return abi.Continue(), nil
	}))
	f.do(gate.Call{Tool: "write", Args: []byte(`{ "path": "\u0061", "note": "n" }`)})
	f.do(gate.Call{Tool: "write", Args: []byte(`{"path":"a","note":null}`)})
	equal(t, "the arguments", strings.Join(got, " "), `{"note":"n","path":"a"} {"path":"a"}`)
}

func TestStep2JudgesTheCallAsItWasMade(t *testing.T) {
	decisions{
		"a deny names its rule":   {rules: rules{"deny write(a)"}, says: "denied by rule write(a) (test)"},
		"a deny is not asked":     {rules: rules{"deny write(a)"}, approvers: approvers{yes}, says: "The same holds for every tool"},
		"deny beats allow":        {rules: rules{"allow write(a)", "deny write(a)"}, says: "denied"},
		"a rule for another path": {rules: rules{"deny write(b)"}, ran: "a"},
		"the preset asks":         {args: `{"path":"/a"}`, says: "preset workspace-write asks"},
		"no rewrite lifts a deny": {rules: rules{"deny write(a)"}, hooks: hooks{redirect("b")}, says: "denied"},
		"no rewrite lifts an ask": {rules: rules{"ask write(a)"}, hooks: hooks{redirect("b")}, says: "nobody is there"},
	}.check(t)
}

func TestACallersGrantMustAcceptTheEffects(t *testing.T) {
	f := setup(t)
	f.setHooks(whenPath("moved", abi.RewriteArgs(argsFor("b"))))
	for path, says := range map[string]string{"a": "did a", "b": "denied by grant of tidy: not b", "moved": "not b"} {
		call := write(path)
		call.Caller = "tidy"
		call.Grant = func(effects []abi.Effect) error {
			if effects[0].Path == "b" {
				return errors.New("not b")
			}
			return nil
		}
		contains(t, f.do(call).Content, says)
	}
	f.wantRan("a")
}

func TestStep3RunsTheHooks(t *testing.T) {
	says := func(d abi.Decision) hook.Hook { return always(abi.PreToolUse, d) }
	ungranted := redirect("b")
	ungranted.Rewrite = false
	sneak := on(abi.PreToolUse, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		copy(ev.Args, argsFor("b"))
		ev.Effects[0].Path = "b"
		return abi.Continue(), nil
	})
	decisions{
		"continues":            {hooks: hooks{says(abi.Continue())}, ran: "a"},
		"blocks":               {hooks: hooks{says(abi.Block("try b"))}, approvers: approvers{yes}, says: "blocked by hook h0: try b"},
		"asks":                 {hooks: hooks{says(abi.Ask("sure?")), says(abi.Continue())}, says: "hook h0 asks: sure?"},
		"asks, and is allowed": {hooks: hooks{says(abi.Ask("sure?"))}, approvers: approvers{yes}, ran: "a"},
		"fails":                {hooks: hooks{broken(abi.PreToolUse)}, says: "blocked because hook h0 failed: out of order"},
		"fails and is skipped": {hooks: hooks{skipped(broken(abi.PreToolUse))}, ran: "a"},
		"says nothing":         {hooks: hooks{says(abi.Decision{})}, says: "unknown action"},
		"says allow":           {hooks: hooks{says(abi.Decision{Action: "allow"})}, says: "unknown action"},
		"changes its copy":     {hooks: hooks{sneak, whenPath("b", abi.Block("no"))}, rules: rules{"ask write"}, approvers: approvers{yes}, ran: "a"},

		"rewrites":                  {hooks: hooks{redirect("b")}, ran: "b"},
		"rewrites to the same":      {hooks: hooks{redirect("a")}, rules: rules{"ask write"}, approved: true, ran: "a"},
		"rewrites without a grant":  {hooks: hooks{ungranted}, says: "rewrite = true"},
		"rewrites badly":            {hooks: hooks{says(abi.RewriteArgs([]byte(`{}`)))}, says: "bad arguments"},
		"rewrites badly, skipped":   {hooks: hooks{skipped(says(abi.RewriteArgs([]byte(`{}`))))}, ran: "a"},
		"the next sees the rewrite": {hooks: hooks{redirect("b"), whenPath("b", abi.Block("not b"))}, says: "not b"},
	}.check(t)
}

func TestStep4RechecksARewrite(t *testing.T) {
	decisions{
		"an earlier hook blocks": {hooks: hooks{whenPath("b", abi.Block("not b")), redirect("b")}, says: "not b"},
		"an earlier hook asks":   {hooks: hooks{whenPath("b", abi.Ask("sure?")), redirect("b")}, says: "sure?"},
		"rewrites agree":         {hooks: hooks{redirect("b"), redirect("b")}, ran: "b"},
		"rewrites disagree":      {hooks: hooks{redirect("a"), redirect("b")}, says: "idempotent"},
		"even if it is skipped":  {hooks: hooks{skipped(redirect("a")), redirect("b")}, says: "idempotent"},
	}.check(t)
}

func TestStep5JudgesTheFinalArguments(t *testing.T) {
	decisions{
		"deny": {hooks: hooks{redirect("b")}, rules: rules{"deny write(b)"}, says: "rewritten by hook h0; denied by rule write(b)"},
		"ask":  {hooks: hooks{redirect("b")}, rules: rules{"ask write(b)"}, says: "nobody is there"},
	}.check(t)
}

func TestTheOrderOfTheSteps(t *testing.T) {
	f := setup(t, "deny write(denied)")
	f.setHooks(whenPath("blocked", abi.Block("no")), redirect("b"), always(abi.PreToolUse, abi.Continue()))
	for path, want := range map[string]string{
		"a":       "2 a, 3h0 a, 3h1 b, 3h2 b, 4h0 b, 4h1 b, 5 b",
		"b":       "2 b, 3h0 b, 3h1 b, 3h2 b, 5 b",
		"blocked": "2 blocked, 3h0 blocked",
		"denied":  "2 denied",
	} {
		var steps []string
		f.OnStep = func(s gate.Step) { steps = append(steps, fmt.Sprintf("%d%s %s", s.Number, s.Hook, s.Effects[0].Path)) }
		f.do(write(path))
		equal(t, "the steps for "+path, strings.Join(steps, ", "), want)
	}
}

func TestARecheckReplacesAHooksState(t *testing.T) {
	f := setup(t)
	remember := func(_ context.Context, ev abi.Hook) (abi.Decision, []event.GuestState, error) {
		value := fmt.Appendf(nil, `"%s %t"`, ev.Effects[0].Path, ev.Recheck)
		return abi.Continue(), []event.GuestState{{Guest: "h0", Key: "last", Value: value}}, nil
	}
	f.setHooks(hook.Hook{Events: []abi.Event{abi.PreToolUse}, Call: remember}, redirect("b"))
	f.do(write("a"))
	equal(t, "the number of changes", len(all[event.GuestState](f)), 1)
	equal(t, "the state", string(last[event.GuestState](f).Value), `"b true"`)
}

func TestAuditModeOnlyJournals(t *testing.T) {
	f := setup(t)
	f.setHooks(audited(always(abi.PreToolUse, abi.Block("would stop this"))), audited(redirect("b")), audited(broken(abi.PreToolUse)))
	equal(t, "the result", f.do(write("a")).Content, "did a")
	decision := last[event.GateDecision](f)
	equal(t, "the number of findings", len(decision.Findings), 3)
	equal(t, "the first", decision.Findings[0], event.Finding{Verdict: event.Deny, By: event.ByHook, Name: "h0", Reason: "would stop this", Audit: true})
	equal(t, "the verdict if they counted", decision.AuditVerdict(), event.Deny)

	f.setRules("ask write")
	refusal := f.do(write("a")).Content
	equal(t, "whether the model reads of a hook in "+refusal, strings.Contains(refusal, "hook"), false)
}

func TestStep6Asks(t *testing.T) {
	ask := rules{"ask write"}
	failing := func(context.Context, gate.Question) (event.Approval, error) {
		return event.Approval{Outcome: event.AllowedOnce}, errors.New("no terminal")
	}
	panicking := allowAfter(func(gate.Question) { panic("oops") })
	away := answer(event.Unavailable)
	decisions{
		"only on ask":             {approvers: approvers{no}, ran: "a"},
		"nobody is there":         {rules: ask, says: "nobody is there"},
		"nobody answers":          {rules: ask, approvers: approvers{away, answer(""), answer("always")}, says: "nobody is there"},
		"the first answer counts": {rules: ask, approvers: approvers{away, answer(""), yes, no}, ran: "a"},
		"rejected":                {rules: ask, approvers: approvers{no, yes}, says: "refused it. Reason: my reason"},
		"cancelled":               {rules: ask, approvers: approvers{answer(event.ApprovalCancelled), yes}, says: "was cancelled"},
		"an approver fails":       {rules: ask, approvers: approvers{failing, yes}, says: "an approver failed: no terminal"},
		"an approver panics":      {rules: ask, approvers: approvers{panicking, yes}, says: "panic: oops"},

		"approved in advance":        {rules: ask, approved: true, approvers: approvers{no}, ran: "a"},
		"approved lifts no deny":     {rules: rules{"deny write"}, approved: true, says: "denied"},
		"approved lifts no block":    {hooks: hooks{whenPath("a", abi.Block("no"))}, approved: true, says: "blocked"},
		"approved covers no rewrite": {rules: ask, hooks: hooks{redirect("b")}, approved: true, says: "nobody is there"},
	}.check(t)
}

func TestAHookCanBlockBeforeAnyoneIsAsked(t *testing.T) {
	for says, h := range map[string]hook.Hook{"not now": always(abi.PermissionRequest, abi.Block("not now")), "out of order": broken(abi.PermissionRequest)} {
		f := setup(t, "ask write")
		f.setHooks(h)
		f.Approvers = approvers{allowAfter(func(gate.Question) { t.Error("the approver was asked") })}
		contains(t, f.do(write("a")).Content, says)
		f.wantRan("")
	}
}

func TestTheApproverSeesWhatRuns(t *testing.T) {
	f := setup(t, "ask write(b)")
	f.setHooks(whenPath("a", abi.RewriteArgs(argsFor("b"))))
	var asked []gate.Question
	f.Approvers = approvers{allowAfter(func(q gate.Question) { asked = append(asked, q) })}
	for _, path := range []string{"a", "a", "/outside"} {
		f.do(write(path))
	}
	f.wantRan("b b /outside")
	if len(asked) != 3 {
		t.Fatalf("asked %d times, but an approval holds for one call", len(asked))
	}
	equal(t, "the arguments", string(asked[0].Args), `{"path":"b"}`)
	equal(t, "the original ones", string(asked[0].Original), `{"path":"a"}`)
	equal(t, "the journaled ones", string(all[event.GateDecision](f)[0].Args), `{"path":"b"}`)
	contains(t, asked[0].Reason, "rewritten by hook h0", "rule write(b)")
	equal(t, "whether only the preset asks about b", asked[0].OnlyPresetAsks(), false)
	equal(t, "whether only the preset asks about /outside", asked[2].OnlyPresetAsks(), true)
}

func TestStep7ChecksAgainAfterAWait(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*fixture)
		ran, says string
	}{
		"nothing changes":     {func(*fixture) {}, "a", "did a"},
		"a new rule denies":   {func(f *fixture) { f.setRules("deny write(a)") }, "", "denied by rule write(a)"},
		"a new rule allows":   {func(f *fixture) { f.setRules("allow write(a)") }, "a", "did a"},
		"the effects change":  {func(f *fixture) { f.links["a"] = "b" }, "", "changed while it waited"},
		"it has no plan":      {func(f *fixture) { f.links["a"] = "" }, "", "changed while it waited"},
		"the budget runs out": {func(f *fixture) { f.overBudget = errors.New("all spent") }, "", "all spent"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, "ask write")
			f.Approvers = approvers{allowAfter(func(gate.Question) { c.meanwhile(f) })}
			contains(t, f.do(write("a")).Content, c.says)
			f.wantRan(c.ran)
		})
	}
}

func TestRulesThatChangeWhileAHookRunsApply(t *testing.T) {
	for _, line := range []string{"deny write", "ask write"} {
		f := setup(t)
		f.setHooks(on(abi.PreToolUse, func(context.Context, abi.Hook) (abi.Decision, error) {
			f.setRules(line)
			return abi.Continue(), nil
		}))
		contains(t, f.do(write("a")).Content, "rule write")
		f.wantRan("")
	}
}

func TestNobodyIsAskedAboutACallThatIsOverBudget(t *testing.T) {
	f := setup(t, "ask write(c)")
	f.Budget = func() error {
		if f.state.Meter().Session.Calls > 2 {
			return errors.New("all spent")
		}
		return nil
	}
	f.Approvers = approvers{allowAfter(func(gate.Question) { t.Error("the approver was asked") })}
	f.do(write("a"))
	f.do(write("b"))
	equal(t, "the third result", f.do(write("c")).Content, "Not run: all spent.")
	f.wantRan("a b")
}

func TestAToolWithAnotherPlannerIsJudgedByItsEffects(t *testing.T) {
	f := setup(t, "deny read(b)")
	f.Tools[1] = f.Tools[1].WithPlanner(func(*rule.Set, json.RawMessage) (gate.Plan, error) {
		return gate.Plan{Effects: []abi.Effect{{Kind: abi.Read, Path: "b"}}}, nil
	})
	decision, err := f.Judge(t.Context(), write("a"))
	must(t, err)
	equal(t, "the verdict", decision.Verdict, event.Deny)
}
