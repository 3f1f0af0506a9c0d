package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

// endless is a model that always makes two more calls, at 100 tokens a reply.
func endless(t *testing.T) *modeltest.Server {
	return modeltest.StartFunc(t, func(int, []byte) modeltest.Reply {
		reply := ht.Use("glob", `{"pattern":"*"}`, "glob", `{"pattern":"*"}`)
		reply.Usage = &event.Usage{Input: 90, Output: 10}
		return reply
	})
}

func TestBudgets(t *testing.T) {
	for _, c := range []struct {
		limit      string
		steps, ran int
	}{
		{"steps = 3", 3, 6},
		{"tool_calls = 3", 2, 3},
		{"tokens = 250", 3, 4},
		{"cost_usd = 1.5", 2, 2},
	} {
		for table, again := range map[string]int{"budget": c.steps, "budget.session": 0} {
			t.Run(table+" "+c.limit, func(t *testing.T) {
				w := ht.New(t, ht.Setup{
					Model: endless(t), Recipe: fmt.Sprintf("price = { input = 10000, output = 10000 }\n[%s]\n%s", table, c.limit),
				})
				s := w.Session(host.SessionOptions{})
				result, err := s.Run(t.Context(), "go")
				equal(t, "the reason", result.Reason, event.OutOfBudget)
				ht.Contains(t, fmt.Sprint(err), c.limit)
				equal(t, "the steps", result.Steps, c.steps)
				equal(t, "the calls that ran", result.Calls-result.Refused, c.ran)

				// A turn's budget is new in each turn; a session's outlives the process.
				w.Reopen()
				s, err = w.Resume(t.Context(), s.ID(), host.SessionOptions{})
				must(t, err)
				result, _ = s.Run(t.Context(), "more")
				equal(t, "the second reason", result.Reason, event.OutOfBudget)
				equal(t, "the second turn's steps", result.Steps, again)
			})
		}
	}
}

func TestTimeBudgets(t *testing.T) {
	for _, table := range []string{"budget", "budget.session"} {
		w := ht.New(t, ht.Setup{
			Recipe: "[" + table + "]\ntime = '100ms'",
			Model:  modeltest.StartFunc(t, func(int, []byte) modeltest.Reply { return modeltest.Reply{Hang: true} }),
		})
		s := w.Session(host.SessionOptions{})
		for range 2 {
			result, err := s.Run(t.Context(), "go")
			equal(t, "the reason", result.Reason, event.OutOfBudget)
			ht.Contains(t, fmt.Sprint(err), "time = 100ms")
		}
		if table == "budget.session" && len(w.Model.Bodies()) > 1 {
			t.Error("a session with no time left sent a request")
		}
	}
}

// Whatever the turn waits for, and even if that ignores its context, a cancel
// ends the turn, closes every call and is told to the model.
func TestCancel(t *testing.T) {
	for place, want := range map[string]string{
		"model":                   "[]",
		string(abi.PreToolUse):    "[not-started not-started]",
		"approver":                "[refused not-started]",
		"tool":                    "[ran not-started]",
		string(abi.PreToolResult): "[ran not-started]",
	} {
		t.Run(place, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			stall := func(at string) {
				if at == place && ctx.Err() == nil {
					cancel()
					<-t.Context().Done()
				}
			}
			hook := func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
				if stall(string(ev.Event)); ev.Reason == string(event.Cancelled) {
					<-t.Context().Done()
				}
				return abi.Continue(), nil
			}
			slow := toolOf("slow", false, func(context.Context, json.RawMessage) (string, error) {
				stall("tool")
				return "unscreened output", nil
			})
			slow.Hooks = map[abi.Event]host.Hook{abi.PreToolUse: hook, abi.PreToolResult: hook, abi.TurnEnd: hook}
			slow.Approver = func(context.Context, host.ApprovalRequest) (event.Approval, error) {
				stall("approver")
				return event.Approval{Outcome: event.AllowedOnce}, nil
			}
			first := ht.Use("slow", `{}`, "write", `{"path":"a","content":"A"}`)
			if place == "model" {
				first = modeltest.Reply{Hang: true, Before: cancel}
			}
			w := ht.New(t, ht.Setup{
				Recipe:     "[permissions]\nask = ['slow']" + ht.Guest("slow", `on_error = "skip"`),
				Components: components{"slow": slow}, Replies: replies{first, ht.Say("ok")},
			})
			s := w.Session(host.SessionOptions{})
			result, err := s.Run(ctx, "go")
			if result.Reason != event.Cancelled || !errors.Is(err, context.Canceled) {
				t.Fatalf("got %+v, %v", result, err)
			}
			statuses := []event.Status{}
			for _, result := range ht.All[event.ToolResult](w, s) {
				statuses = append(statuses, result.Status)
			}
			equal(t, "the results", fmt.Sprint(statuses), want)
			equal(t, "the later write", w.File("a"), "")

			_, err = s.Run(t.Context(), "next")
			must(t, err)
			ht.Contains(t, w.Sent(), "The user cancelled")
			ht.Lacks(t, w.Sent(), "unscreened output")
		})
	}
}

func TestCloseCancelsTheRunningTurn(t *testing.T) {
	asked := make(chan struct{})
	w := ht.New(t, ht.Setup{Replies: replies{{Hang: true, Before: func() { close(asked) }}}})
	s := w.Session(host.SessionOptions{})
	done := make(chan error)
	go func() {
		_, err := s.Run(t.Context(), "go")
		done <- err
	}()
	<-asked
	w.Reopen()
	if err := <-done; !errors.Is(err, host.ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
	equal(t, "the reason", ht.All[event.TurnEnd](w, s)[0].Reason, event.Cancelled)
}
