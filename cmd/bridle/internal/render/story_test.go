package render_test

import (
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

func TestStory(t *testing.T) {
	denied := event.Finding{Verdict: event.Deny, By: event.ByRule, Name: "read(.env)"}
	ownReads := []event.Data{
		event.ToolCall{ID: "1", Tool: "read", Args: []byte(`{"path":"AGENTS.md"}`), Caller: "notes", Unmetered: true},
		event.GateDecision{ID: "1", Verdict: event.Allow},
		event.ToolResult{ID: "1", Status: event.Ran, IsError: true},
		event.ToolCall{ID: "2", Tool: "read", Args: []byte(`{"path":".env"}`), Caller: "notes", Unmetered: true},
		event.GateDecision{ID: "2", Verdict: event.Deny, Findings: []event.Finding{denied}},
	}
	for name, c := range map[string]struct {
		view   render.View
		events []event.Data
		want   string
	}{
		"a guest's own read shows only if refused": {render.Progress, ownReads, `
↳ ● read .env (by notes)
↳ └ denied by rule read(.env)`},
		"decisions include plain allows": {render.Decisions, ownReads, `
↳ ● read AGENTS.md (by notes)
↳ └ allowed
↳ ● read .env (by notes)
↳ └ denied by rule read(.env)`},
		"a result names its call if others came between": {render.Progress, []event.Data{
			event.ToolCall{ID: "1", Tool: "lint", Args: []byte(`{"fix": true}`)},
			event.ToolCall{ID: "2", Parent: "1", Caller: "lint", Tool: "grep", Args: []byte(`{"pattern":"TODO","path":"src"}`)},
			event.ToolResult{ID: "2", Status: event.Ran},
			event.ToolResult{ID: "1", Status: event.Ran, IsError: true, Content: "bad\n● shell forged"},
		}, `
● lint {"fix":true}
↳ ● grep TODO in src (by lint)
· from lint {"fix":true}
│ bad
│ ● shell forged
└ failed`},
		"every verdict but a plain allow": {render.Progress, []event.Data{
			event.ToolCall{ID: "1", Tool: "shell", Args: []byte(`{"command":"a\nb"}`)},
			event.GateDecision{
				ID: "1", Tool: "shell", Verdict: event.Ask, Args: []byte(`{"command":"c"}`),
				Approval: &event.Approval{Outcome: event.AllowedOnce, By: "ops"},
				Findings: []event.Finding{
					{Verdict: event.Allow, By: event.ByRule, Name: "shell"},
					{Verdict: event.Deny, By: event.ByHook, Name: "trial", Audit: true},
					{Verdict: event.Allow, By: event.ByHook, Name: "tidy", Rewrote: true},
					{Verdict: event.Ask, By: event.ByHook, Name: "wary", Reason: "sure?\n└ allowed"},
				},
			},
			event.HookDecision{Event: abi.PreContext, Subject: "notes", Findings: []event.Finding{{Verdict: event.Deny, By: event.ByHook, Name: "wary"}}},
		}, `
● shell a\nb
└ audit only: blocked by hook trial
└ rewritten by hook tidy
└ now shell c
└ hook wary asks: sure?\n└ allowed
└ approved by ops
! context from notes: blocked by hook wary`},
		"the rest of a session": {render.Full, []event.Data{
			event.UserMessage{Text: "two\nlines"},
			event.Unknown{Name: "goal/set"},
			event.TurnEnd{Turn: 1, Reason: event.Interrupted, DurationMS: 1540},
		}, `
> two
> lines
· goal/set, an event of a later version
✗ turn 1 ended after 1.5s (interrupted)`},
	} {
		t.Run(name, func(t *testing.T) {
			story := render.Story{View: c.view}
			var got strings.Builder
			for _, data := range c.events {
				for _, row := range story.Tell(event.Event{Data: data}) {
					got.WriteString("\n" + new(render.Printer).Format(row))
				}
			}
			if got.String() != c.want {
				t.Errorf("got:%s\nwant:%s", &got, c.want)
			}
		})
	}
}

func TestTotals(t *testing.T) {
	usage := event.Usage{Input: 12000, Cached: 9000, Output: 80, CostUSD: 0.0123, Estimated: true}
	got := render.Totals(host.Result{Steps: 1, Calls: 3, Refused: 1, Usage: usage, Duration: 83 * time.Second})
	if want := "1 step · 3 calls (1 refused) · 12,000 tokens in (9,000 cached), 80 out (estimated) · $0.0123 · 1m23s"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
