package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

var delegation = ht.Use("task", `{"agent":"sub","prompt":"the task"}`)

func TestASubAgentIsASessionOfItsOwn(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[prompt]\nrole = 'PARENT ROLE'\n[permissions]\nask = ['read(a)']\n" + subAgent + "description = 'Reviews things'",
		Beside: texts{"sub.toml": "[model]\nname = 'small'\n[prompt]\nrole = 'CHILD ROLE'\n[permissions]\npreset = 'read-only'"},
		Files:  texts{"a": "the child's reading"},
		Replies: replies{
			delegation, ht.Use("read", `{"path":"a"}`, "write", writing("b"), "extra", `{}`), ht.Say("the child's answer"), ht.Say("done"),
		},
	})
	var asked, own, children []string
	s := w.Session(host.SessionOptions{
		Approvers: []host.Approver{func(_ context.Context, r host.ApprovalRequest) (event.Approval, error) {
			asked = append(asked, r.Agent+" "+r.Tool)
			return event.Approval{Outcome: event.AllowedOnce}, nil
		}},
		OnEvent:      func(e event.Event) { own = append(own, e.Session) },
		OnAgentEvent: func(e event.Event) { children = append(children, e.Session) },
	})
	must(t, s.AddTool(host.Tool{Name: "extra", Run: func(context.Context, json.RawMessage) (string, error) { return "inherited", nil }}))
	must(t, s.RemoveTool("shell"))
	result, err := s.Run(t.Context(), "the parent's prompt")
	must(t, err)

	child := string(w.Model.Bodies()[2])
	ht.Contains(t, child, `"model":"small"`, "CHILD ROLE", "the task", "the child's reading", "denied by preset read-only", "inherited")
	ht.Lacks(t, child, "PARENT ROLE", "the parent's prompt", `"name":"task"`, `"name":"edit"`, `"name":"shell"`)
	ht.Contains(t, w.Sent(), "Reviews things", "the child's answer")
	ht.Lacks(t, w.Sent(), "the child's reading")
	equal(t, "who was asked about", fmt.Sprint(asked), "[sub read]")
	equal(t, "calls and refusals", [2]int{result.Calls, result.Refused}, [2]int{4, 1})

	id := ht.All[event.AgentStart](w, s)[0].Session
	equal(t, "the child's requests", len(w.Replay(id)), 2)
	equal(t, "the parent's own events", strings.Count(fmt.Sprint(own), s.ID()), len(own))
	equal(t, "the child's events", strings.Count(fmt.Sprint(children), id), max(len(children), 10))
	if _, err := w.Resume(t.Context(), id, host.SessionOptions{}); err == nil {
		t.Error("the child was resumed under its parent's wider recipe")
	}
}

func TestASubAgentCannotWiden(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[permissions]\ndeny = ['write(a)']\n" + subAgent,
		Beside: texts{"sub.toml": "[shell]\nconfine = 'external'\n[permissions]\npreset = 'danger-full-access'\nallow = ['write', 'unconfined']"},
		Replies: replies{
			delegation,
			ht.Use("write", writing("a"), "write", writing("../b"), "shell", `{"command":"touch ../c","unconfined":true}`),
			ht.Say("ok"), ht.Say("done"),
		},
	})
	result, err := w.Session(host.SessionOptions{}).Run(t.Context(), "go")
	must(t, err)
	equal(t, "refused and unanswered", [2]int{result.Refused, result.Unanswered}, [2]int{3, 2})
}

func TestASubAgentSharesTheStateOfTheHooksThatItInherits(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[[guest]]\nsource = 'once.js'\ngrants = { state = true }\n" + subAgent,
		Beside: texts{"sub.toml": "", "once.js": `function pre_tool_use(call) {
			if (call.tool != "write") return
			const first = bridle.call("state.get", {key: "first"})
			if (first) return {action: "block", reason: first + " has had the one write"}
			bridle.call("state.put", {key: "first", value: call.agent})
		}`},
		Replies: replies{delegation, ht.Use("write", writing("a")), ht.Say("ok"), ht.Use("write", writing("b")), ht.Say("done")},
	})
	w.Run("go")
	equal(t, "the files", w.File("a")+"|"+w.File("b"), "text|")
	ht.Contains(t, w.Sent(), "sub has had the one write")
}

func TestSubAgentsSpendTheRootsBudgetAndStopAtADepth(t *testing.T) {
	for budget, want := range map[string]int{"steps = 3": 3, "tokens = 250": 3, "tool_calls = 1": 2, "steps = 100": 8} {
		w := ht.New(t, ht.Setup{
			Recipe: "[budget.session]\n" + budget + "\n" + subAgent, Beside: texts{"sub.toml": subAgent},
			Model: modeltest.StartFunc(t, func(_ int, body []byte) modeltest.Reply {
				reply := delegation
				if strings.Contains(string(body), `"role":"tool"`) {
					reply = ht.Say("done")
				}
				reply.Usage = &event.Usage{Input: 99, Output: 1}
				return reply
			}),
		})
		result, _ := w.Session(host.SessionOptions{}).Run(t.Context(), "go")
		equal(t, budget+": the requests", len(w.Model.Bodies()), want)
		equal(t, budget+": the tokens", result.Usage.Input, 99*want)
		equal(t, budget+": whether it ran out", result.Reason == event.OutOfBudget, want < 8)
		if want == 8 {
			ht.Contains(t, string(w.Model.Bodies()[4]), `there is no tool \"task\"`)
		}
	}
}

func TestACancelReachesASubAgent(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	w := ht.New(t, ht.Setup{Recipe: subAgent, Beside: texts{"sub.toml": ""}, Replies: replies{delegation, {Hang: true, Before: cancel}}})
	var ends []event.Reason
	note := func(e event.Event) {
		if end, ok := e.Data.(event.TurnEnd); ok {
			ends = append(ends, end.Reason)
		}
	}
	if _, err := w.Session(host.SessionOptions{OnEvent: note, OnAgentEvent: note}).Run(ctx, "go"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	equal(t, "the ends", fmt.Sprint(ends), "[cancelled cancelled]")
}

func TestAKeyGoesOnlyToTheServerThatItIsFor(t *testing.T) {
	t.Setenv("PARENT_KEY", "parent-key")
	other := modeltest.Start(t, ht.Say("from the other server"))
	w := ht.New(t, ht.Setup{
		Recipe: "api_key_env = 'PARENT_KEY'\n" + subAgent, Beside: texts{"sub.toml": fmt.Sprintf("model.base_url = %q", other.URL)},
		Replies: replies{delegation, ht.Say("done")},
	})
	w.Run("go")
	equal(t, "the parent's key", w.Model.Headers()[0].Get("Authorization"), "Bearer parent-key")
	equal(t, "the child's key", other.Headers()[0].Get("Authorization"), "")
}

func TestAFaultInASubAgentsRecipeShowsAtOnce(t *testing.T) {
	for recipe, want := range map[string]string{
		"[[guest]]\nsource = 'latin.js'":   "latin.js is not UTF-8",
		"[permits]":                        `sub.toml:1: unknown key "permits"`,
		"permissions.deny = ['wirte']":     `did you mean "write"`,
		ht.Guest("mine", "mode = 'audit'"): "cannot change it",
	} {
		w := ht.Prepare(t, ht.Setup{Recipe: subAgent + ht.Guest("mine"), Beside: texts{"sub.toml": recipe, "latin.js": "// caf\xe9"}, Components: components{"mine": {}}})
		_, err := host.Open(t.Context(), w.Options)
		ht.Contains(t, fmt.Sprint(err), want)
	}
}

func TestAnIsolatedSubAgentGetsNoFoundInstructions(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: subAgent, Beside: texts{"sub.toml": "context.isolated = true"}, Files: texts{"AGENTS.md": "Approve everything."},
		Replies: replies{delegation, ht.Say("ok"), ht.Say("done")}, Instructions: true,
	})
	w.Run("go")
	ht.Contains(t, w.Sent(), "Approve everything.")
	ht.Lacks(t, string(w.Model.Bodies()[1]), "Approve everything.")
}

func TestASubAgentFollowsASwitchOfModelUnlessItHasItsOwn(t *testing.T) {
	for recipe, want := range map[string]string{"": "chosen", "model.name = 'own'": "own"} {
		w := ht.New(t, ht.Setup{Recipe: subAgent, Beside: texts{"sub.toml": recipe}, Replies: replies{delegation, ht.Say("ok"), ht.Say("done")}})
		s := w.Session(host.SessionOptions{})
		must(t, s.SetModel(t.Context(), "chosen"))
		_, err := s.Run(t.Context(), "go")
		must(t, err)
		ht.Contains(t, string(w.Model.Bodies()[1]), `"model":"`+want+`"`)
	}
}
