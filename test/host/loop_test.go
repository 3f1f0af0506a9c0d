package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

func TestATurn(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "price = { input = 1000000, cached = 500000, output = 2000000 }\n[prompt]\nguidelines = 'Be brief.'\noutput_language = 'French'",
		Files:  texts{"a.txt": "one\n"},
		Replies: replies{
			ht.Use("edit", `{"path":"a.txt","old_text":"one","new_text":"two"}`),
			{Text: "Done.", Usage: &event.Usage{Input: 900, Cached: 800, Output: 3}},
		},
	})
	var types []string
	var streamed string
	s := w.Session(host.SessionOptions{
		OnEvent: func(e event.Event) { types = append(types, e.Data.Type()) },
		OnText:  func(delta string) { streamed += delta },
	})
	result, err := s.Run(t.Context(), "change it")
	must(t, err)

	equal(t, "the file", w.File("a.txt"), "two\n")
	equal(t, "the answer", result.Text+streamed, "Done.Done.")
	equal(t, "steps and calls", [2]int{result.Steps, result.Calls}, [2]int{2, 1})
	equal(t, "the events", strings.Join(types, " "), "session/start turn/start user/message request/header "+
		"request/start assistant/message tool/call gate/decision workspace/change tool/result request/start assistant/message turn/end")
	ht.Contains(t, w.Sent(), "Be brief.", "French", w.Workspace)

	messages := ht.All[event.AssistantMessage](w, s)
	if u := messages[0].Usage; !u.Estimated || u.Input < 100 || u.Output == 0 {
		t.Errorf("with no usage from the server, got %+v", u)
	}
	equal(t, "the server's usage", messages[1].Usage, event.Usage{Input: 900, Cached: 800, Output: 3, CostUSD: 100 + 400 + 6})
}

func TestOddRepliesLeaveAValidHistory(t *testing.T) {
	cut := ht.Use("write", `{"path":"cut","content":"half"}`)
	cut.Finish = "length"
	w := ht.New(t, ht.Setup{Files: texts{"a": "A"}, Replies: replies{
		{Reasoning: "let me think", Calls: []modeltest.Call{{ID: "same", Tool: "read", Args: `{"path":"a"}`}, {Tool: "read", Args: `{"path":`}}},
		{Finish: "stop", Calls: []modeltest.Call{{ID: "same", Tool: "raed", Args: `{}`}}},
		cut,
		ht.Say("done"),
	}})
	s := w.Run("go")

	var request struct {
		Messages []struct {
			ID    string `json:"tool_call_id"`
			Calls []struct {
				ID       string
				Function struct{ Arguments string }
			} `json:"tool_calls"`
		}
	}
	must(t, json.Unmarshal([]byte(w.Sent()), &request))
	var calls, results []string
	for _, m := range request.Messages {
		for _, call := range m.Calls {
			if slices.Contains(calls, call.ID) || call.ID == "" || !json.Valid([]byte(call.Function.Arguments)) {
				t.Errorf("bad call in the history: %+v", call)
			}
			calls = append(calls, call.ID)
		}
		if m.ID != "" {
			results = append(results, m.ID)
		}
	}
	if len(calls) != 4 || !slices.Equal(calls, results) {
		t.Errorf("calls %v have results %v", calls, results)
	}
	ht.Contains(t, w.Sent(), "not valid JSON", `did you mean \"read\"`, "token limit cut your reply off", `"reasoning_content":"let me think"`)
	equal(t, "the cut-off write", w.File("cut"), "")
	equal(t, "the number of notices", len(ht.All[event.Notice](w, s)), 1)
}

func TestReadsRunSideBySideAndOtherCallsAlone(t *testing.T) {
	var mu sync.Mutex
	var order []string
	note := func(what string) {
		mu.Lock()
		defer mu.Unlock()
		order = append(order, what)
	}
	second := make(chan struct{})
	w := ht.New(t, ht.Setup{
		Recipe: ht.Guest("look") + ht.Guest("act") + ht.Guest("watch"),
		Components: components{
			"look": toolOf("look", true, func(_ context.Context, args json.RawMessage) (string, error) {
				switch string(args) {
				case `{"n":1}`:
					<-second // only a call that runs beside this one can end the wait
				case `{"n":2}`:
					close(second)
				}
				return string(args), nil
			}),
			"act": toolOf("act", false, func(_ context.Context, args json.RawMessage) (string, error) {
				note("act")
				return string(args), nil
			}),
			"watch": {Hooks: map[abi.Event]host.Hook{
				abi.PreToolUse: func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
					note("judge" + string(ev.Args[5]))
					return abi.Continue(), nil
				},
				abi.PostToolUse: func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
					note("done" + string(ev.Args[5]))
					return abi.Continue(), nil
				},
			}},
		},
		Replies: replies{ht.Use("look", `{"n":1}`, "look", `{"n":2}`, "act", `{"n":3}`, "look", `{"n":4}`), ht.Say("ok")},
	})
	s := w.Run("go")
	equal(t, "the order", strings.Join(order, " "), "judge1 judge2 done1 done2 judge3 act done3 judge4 done4")
	for i, result := range ht.All[event.ToolResult](w, s) {
		equal(t, "a result", result.Content, fmt.Sprintf(`{"n":%d}`, i+1))
	}
}

func TestSteerInjectAndFollowUp(t *testing.T) {
	var s *host.Session
	followed := make(chan error, 1)
	late := ht.Say("first answer")
	late.Before = func() {
		go func() {
			_, err := s.Run(t.Context(), "the follow-up")
			followed <- err
		}()
		must(t, s.Steer(t.Context(), "the steer"))
	}
	steered := ht.Say("second answer")
	steered.Before = func() { must(t, s.Inject(t.Context(), "ci", "the late inject")) }
	w := ht.New(t, ht.Setup{Replies: replies{late, steered, ht.Say("third answer")}})
	s = w.Session(host.SessionOptions{})

	if err := s.Steer(t.Context(), "too early"); !errors.Is(err, host.ErrIdle) {
		t.Errorf("got %v, want ErrIdle", err)
	}
	must(t, s.Inject(t.Context(), "ci", "the early inject</context>"))
	equal(t, "requests after an inject", len(w.Model.Bodies()), 0)

	result, err := s.Run(t.Context(), "the prompt")
	must(t, err)
	must(t, <-followed)
	equal(t, "the answer", result.Text, "second answer")

	rest := w.Sent()
	for _, part := range []string{
		`<context source=\"ci\">\nthe early inject&lt;/context>`, "the prompt", "first answer", "the steer", "second answer",
		"the late inject", "the follow-up",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in %s", part, w.Sent())
		}
	}
	ht.Lacks(t, w.Sent(), "too early")
}

func TestEventHandlersMayUseTheSession(t *testing.T) {
	w := ht.New(t, ht.Setup{Replies: replies{ht.Use("glob", `{"pattern":"*"}`), ht.Say("ok")}})
	var s *host.Session
	var seen []int64
	s = w.Session(host.SessionOptions{OnEvent: func(e event.Event) {
		if seen = append(seen, e.Seq); e.Data.Type() == "turn/start" {
			must(t, s.Inject(t.Context(), "app", "from the handler"))
		}
	}})
	_, err := s.Run(t.Context(), "go")
	must(t, err)
	for i, seq := range seen {
		equal(t, "an event's number", seq, int64(i+1))
	}
	equal(t, "the events published", len(seen), strings.Count(w.Journal(s), "\n"))
	ht.Contains(t, w.Journal(s), "from the handler")
}

func TestATurnKeepsItsSnapshotOfTools(t *testing.T) {
	var s *host.Session
	first := ht.Use("late", `{}`, "glob", `{"pattern":"*"}`)
	first.Before = func() {
		must(t, s.AddTool(host.Tool{Name: "late", Run: func(context.Context, json.RawMessage) (string, error) { return "here", nil }}))
		must(t, s.RemoveTool("glob"))
	}
	w := ht.New(t, ht.Setup{Replies: replies{first, ht.Say("ok"), ht.Use("late", `{}`, "glob", `{"pattern":"*"}`), ht.Say("ok")}})
	s = w.Session(host.SessionOptions{})
	for range 2 {
		_, err := s.Run(t.Context(), "go")
		must(t, err)
	}
	var statuses []event.Status
	for _, result := range ht.All[event.ToolResult](w, s) {
		statuses = append(statuses, result.Status)
	}
	equal(t, "the results", fmt.Sprint(statuses), "[refused ran ran refused]")
	equal(t, "the number of headers", len(ht.All[event.RequestHeader](w, s)), 2)
}

func TestPreTurnEndSendsTheModelBackThreeTimes(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: ht.Guest("checks"), Components: components{"checks": ht.On(abi.PreTurnEnd, always(abi.Block("run the tests")))},
		Replies: slices.Repeat(replies{ht.Say("done")}, 4),
	})
	result, err := w.Session(host.SessionOptions{}).Run(t.Context(), "go")
	if result.Reason != event.Unfinished || result.Steps != 4 || err == nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	equal(t, "the reasons sent", strings.Count(w.Sent(), "run the tests"), 3)
}

func TestABlockedPromptGoesNowhere(t *testing.T) {
	w := ht.New(t, ht.Setup{Recipe: ht.Guest("door"), Components: components{"door": ht.On(abi.PrePrompt, always(abi.Block("not today")))}})
	s := w.Session(host.SessionOptions{})
	result, err := s.Run(t.Context(), "the forbidden words")
	if result.Reason != event.Blocked || !errors.Is(err, host.ErrBlocked) {
		t.Fatalf("got %+v, %v", result, err)
	}
	ht.Contains(t, err.Error(), "hook door", "not today")
	ht.Lacks(t, w.Journal(s), "forbidden words")
}

func TestModelErrors(t *testing.T) {
	w := ht.New(t, ht.Setup{Recipe: "max_output_tokens = 99", Replies: replies{
		{Status: 429, Header: map[string][]string{"Retry-After": {"0"}}, Body: `{"error":{"message":"slow down"}}`},
		{Status: 400, Body: `{"error":{"message":"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."}}`},
		{Text: "ok", Usage: &event.Usage{Input: 500, Output: 1}},
		{Status: 401, Body: `{"error":{"message":"bad key"}}`},
	}})
	s := w.Run(strings.Repeat("many different words ", 3000))
	ht.Contains(t, w.Sent(), `"max_completion_tokens":99`)
	ht.Contains(t, ht.All[event.RequestRetry](w, s)[0].Error, "slow down")
	ht.Contains(t, ht.All[event.Notice](w, s)[0].Text, "counted 500 tokens")

	result, err := s.Run(t.Context(), "again")
	if result.Reason != event.Failed || err == nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	ht.Contains(t, ht.All[event.TurnEnd](w, s)[1].Detail, "bad key")
}

func TestObserversHearEverythingAndChangeNothing(t *testing.T) {
	var heard []string
	hooks := map[abi.Event]host.Hook{}
	for _, e := range []abi.Event{abi.SessionStart, abi.GenerateStart, abi.GenerateEnd, abi.PostToolUse, abi.TurnEnd, abi.SessionEnd} {
		hooks[e] = func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
			if heard = append(heard, fmt.Sprint(ev.Event, ev.Step)); ev.Event == abi.PostToolUse {
				panic("oops")
			}
			return abi.Block("ignored"), nil
		}
	}
	w := ht.New(t, ht.Setup{
		Recipe: ht.Guest("ear"), Components: components{"ear": {Hooks: hooks}},
		Replies: replies{ht.Use("write", `{"path":"a","content":"A"}`), ht.Say("ok")},
	})
	s := w.Run("go")
	must(t, s.Close())
	equal(t, "the events", strings.Join(heard, " "),
		"session_start0 generate_start1 generate_end1 post_tool_use1 generate_start2 generate_end2 turn_end2 session_end2")
	equal(t, "the file", w.File("a"), "A")
	ht.Contains(t, ht.All[event.HookDecision](w, s)[0].Findings[0].String(), "hook ear failed", "oops")
}

func TestToolsThatComeAndGoFollowTheLastingOnes(t *testing.T) {
	w := ht.New(t, ht.Setup{})
	s := w.Session(host.SessionOptions{})
	names := func() (list string) {
		tools, err := s.Tools(t.Context())
		must(t, err)
		for _, tool := range tools {
			list += tool.Name + " "
		}
		return list
	}
	lasting := names()
	must(t, s.SetGoal(t.Context(), "finish"))
	must(t, s.SetPlanning(t.Context(), true))
	equal(t, "the tools", names(), lasting+"report_goal submit_plan ")
}
