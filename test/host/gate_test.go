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

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

const mayRewrite = "grants = { rewrite = true }"

func writing(path string) string { return fmt.Sprintf(`{"content":"text","path":%q}`, path) }

func redirect(path string) host.Hook { return always(abi.RewriteArgs(json.RawMessage(writing(path)))) }

func answer(outcome event.Outcome) host.Approver {
	return func(context.Context, host.ApprovalRequest) (event.Approval, error) {
		return event.Approval{Outcome: outcome, By: "test", Reason: "my reason"}, nil
	}
}

// Package gate tests the decision itself. These cases see that the recipe's keys and
// the session's options reach it.
func TestGate(t *testing.T) {
	broken := func(context.Context, abi.Hook) (abi.Decision, error) {
		return abi.Continue(), errors.New("out of order")
	}
	blockB := func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		if ev.Effects[0].Path == "b" {
			return abi.Block("not b"), nil
		}
		return abi.Continue(), nil
	}
	failing := func(context.Context, host.ApprovalRequest) (event.Approval, error) {
		return event.Approval{Outcome: event.AllowedOnce}, errors.New("no terminal")
	}
	yes, no, away := answer(event.AllowedOnce), answer(event.Rejected), answer(event.Unavailable)

	for name, c := range map[string]struct {
		rules, keys   string
		hooks         []host.Hook
		approvers     []host.Approver
		approved      bool
		written, says string
	}{
		"plain":                         {written: "a"},
		"deny names its rule":           {rules: "deny = ['write(a)']", says: "denied by rule write(a) ("},
		"allow does not lift read-only": {rules: "allow = ['write(a)']\npreset = 'read-only'", approvers: []host.Approver{yes}, says: "preset read-only"},
		"deny holds under full access":  {rules: "deny = ['write(a)']\npreset = 'danger-full-access'", says: "denied"},
		"hook fails":                    {hooks: []host.Hook{broken}, says: "blocked because hook h0 failed: out of order"},
		"hook fails and is skipped":     {hooks: []host.Hook{broken}, keys: `on_error = "skip"`, written: "a"},
		"audit changes nothing":         {hooks: []host.Hook{redirect("b"), always(abi.Block("no")), broken}, keys: mayRewrite + "\nmode = 'audit'", written: "a"},
		"rewrite":                       {hooks: []host.Hook{redirect("b")}, keys: mayRewrite, written: "b"},
		"rewrite without the grant":     {hooks: []host.Hook{redirect("b")}, says: "rewrite = true"},
		"rewrite cannot widen":          {hooks: []host.Hook{redirect("b")}, keys: mayRewrite, rules: "deny = ['write(b)']", says: "rewritten by hook h0; denied by rule write(b)"},
		"rewrite is rechecked":          {hooks: []host.Hook{blockB, redirect("b")}, keys: mayRewrite, says: "not b"},
		"rewrites must agree":           {hooks: []host.Hook{redirect("a"), redirect("b")}, keys: mayRewrite, says: "idempotent"},
		"approver allows":               {rules: "ask = ['write']", approvers: []host.Approver{away, answer(""), yes, no}, written: "a"},
		"approver rejects":              {rules: "ask = ['write']", approvers: []host.Approver{no, yes}, says: "refused it. Reason: my reason"},
		"approver fails":                {rules: "ask = ['write']", approvers: []host.Approver{failing, yes}, says: "no terminal"},
		"approved skips the asking":     {rules: "ask = ['write']", approvers: []host.Approver{no}, approved: true, written: "a"},
	} {
		t.Run(name, func(t *testing.T) {
			setup := ht.Setup{Recipe: "[permissions]\n" + c.rules, Components: components{}}
			for i, hook := range c.hooks {
				name := fmt.Sprint("h", i)
				setup.Recipe += ht.Guest(name, c.keys)
				setup.Components[name] = ht.On(abi.PreToolUse, hook)
			}
			w := ht.New(t, setup)
			s := w.Session(host.SessionOptions{Approvers: c.approvers})
			result, err := s.CallTool(t.Context(), host.Call{Tool: "write", Args: json.RawMessage(writing("a")), Approved: c.approved})
			must(t, err)

			entries, err := os.ReadDir(w.Workspace)
			must(t, err)
			var written strings.Builder
			for _, entry := range entries {
				written.WriteString(entry.Name())
			}
			equal(t, "what was written", written.String(), c.written)
			equal(t, "whether the decision says that it ran", ht.All[event.GateDecision](w, s)[0].Runs(), c.written != "")
			ht.Contains(t, result.Content, c.says)
		})
	}
}

func TestAuditFindingsAreJournaled(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe:     ht.Guest("trial", `mode = "audit"`),
		Components: components{"trial": ht.On(abi.PreToolUse, always(abi.Block("would stop this")))},
		Replies:    replies{ht.Use("write", writing("a")), ht.Say("ok")},
	})
	decision := ht.All[event.GateDecision](w, w.Run("go"))[0]
	equal(t, "the verdict", decision.Verdict, event.Allow)
	equal(t, "the finding", decision.Findings[0], event.Finding{
		Verdict: event.Deny, By: event.ByHook, Name: "trial", Reason: "would stop this", Audit: true,
	})
	ht.Lacks(t, w.Sent(), "would stop this")
}

func TestTheApproverSeesWhatRuns(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe:     "[permissions]\nask = ['write(b)']" + ht.Guest("mover", mayRewrite),
		Components: components{"mover": ht.On(abi.PreToolUse, redirect("b"))},
	})
	var asked []host.ApprovalRequest
	s := w.Session(host.SessionOptions{Approvers: []host.Approver{func(_ context.Context, r host.ApprovalRequest) (event.Approval, error) {
		asked = append(asked, r)
		return event.Approval{Outcome: event.AllowedOnce}, nil
	}}})
	for range 2 {
		callTool(t, s, "write", writing("a"))
	}
	equal(t, "the number of asks", len(asked), 2)
	equal(t, "the arguments", string(asked[0].Args), writing("b"))
	ht.Contains(t, fmt.Sprint(asked[0].Findings), "rewritten by hook mover", "rule write(b)")
}

func TestALinkSwappedInDuringTheWaitIsRefused(t *testing.T) {
	w := ht.New(t, ht.Setup{Recipe: "[permissions]\nask = ['write(a)']", Files: texts{"b": "precious"}})
	s := w.Session(host.SessionOptions{Approvers: []host.Approver{func(context.Context, host.ApprovalRequest) (event.Approval, error) {
		return event.Approval{Outcome: event.AllowedOnce}, os.Symlink("b", filepath.Join(w.Workspace, "a"))
	}}})
	ht.Contains(t, callTool(t, s, "write", writing("a")).Content, "changed while it waited")
	equal(t, "the link's target", w.File("b"), "precious")
}

func TestTextReachesTheModelAndTheJournalOnlyAsTheHooksLeaveIt(t *testing.T) {
	redact := func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		return abi.RewriteText(strings.ReplaceAll(ev.Text, "hunter2", "***")), nil
	}
	quote := func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		if strings.Contains(ev.Text, "classified") {
			return abi.Block("it says " + strings.ReplaceAll(ev.Text, "classified", "")), nil
		}
		return abi.Continue(), nil
	}
	w := ht.New(t, ht.Setup{
		Recipe: "[prompt]\nsystem = 'system hunter2'" + ht.Guest("quote") + ht.Guest("redact", mayRewrite),
		Components: components{
			"quote":  ht.On(abi.PreToolResult, quote),
			"redact": {Hooks: map[abi.Event]host.Hook{abi.PrePrompt: redact, abi.PreToolResult: redact, abi.PreContext: redact}},
		},
		Files:   texts{"a": "file hunter2", "b": "classified hunter2"},
		Replies: replies{ht.Use("read", `{"path":"a"}`, "read", `{"path":"b"}`), ht.Say("ok")},
	})
	s := w.Run("prompt hunter2")
	ht.Contains(t, w.Sent(), "system ***", "prompt ***", "file ***", "its result is withheld")
	ht.Lacks(t, w.Sent()+w.Journal(s), "hunter2", "classified")
	equal(t, "the length of the digest", len(ht.All[event.HookDecision](w, s)[0].Digest), 64)
}

func TestNestedCalls(t *testing.T) {
	var s *host.Session
	var fromHook error
	relay := toolOf("relay", false, func(ctx context.Context, args json.RawMessage) (string, error) {
		call := host.Call{Tool: "write", Args: args}
		if string(args) == "{}" {
			call.Tool = "relay"
		}
		result, err := s.CallTool(ctx, call)
		return result.Content, err
	})
	relay.Hooks = map[abi.Event]host.Hook{abi.PreToolUse: func(ctx context.Context, _ abi.Hook) (abi.Decision, error) {
		_, fromHook = s.CallTool(ctx, host.Call{Tool: "glob"})
		return abi.Continue(), nil
	}}
	w := ht.New(t, ht.Setup{
		Recipe: "[permissions]\ndeny = ['write(b)']" + ht.Guest("relay"), Components: components{"relay": relay},
		Replies: replies{ht.Use("relay", writing("a"), "relay", writing("b"), "relay", `{}`), ht.Say("ok")},
	})
	s = w.Session(host.SessionOptions{})
	_, err := s.Run(t.Context(), "go")
	must(t, err)
	equal(t, "the files", w.File("a")+"|"+w.File("b"), "text|")
	calls := ht.All[event.ToolCall](w, s)
	equal(t, "the parent", calls[1].Parent, calls[0].ID)
	equal(t, "the results that the model saw", strings.Count(w.Sent(), `"role":"tool"`), 3)
	ht.Contains(t, w.Sent(), "nested more than")
	ht.Contains(t, fmt.Sprint(fromHook), "a hook cannot make calls")
}
