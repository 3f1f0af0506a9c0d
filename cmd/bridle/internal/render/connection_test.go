package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
)

// connections returns the events of n connections that are all decided alike.
func connections(n int, parent, host string, decision event.GateDecision) (events []event.Data) {
	for i := range n {
		decision.ID = fmt.Sprint(host, i)
		result := event.ToolResult{ID: decision.ID, Tool: "http", Caller: "shell", Status: event.Ran}
		if !decision.Runs() {
			result.Status, result.IsError = event.Refused, true
		}
		args := fmt.Appendf(nil, `{"method":"CONNECT","url":"https://%s"}`, host)
		events = append(events, event.ToolCall{ID: decision.ID, Tool: "http", Args: args, Caller: "shell", Parent: parent, Unmetered: true}, decision, result)
	}
	return events
}

func TestConnectionsAreSummedUp(t *testing.T) {
	allowed := event.GateDecision{Verdict: event.Allow, Findings: []event.Finding{{Verdict: event.Allow, By: event.ByRule, Name: "http(a.test)"}}}
	denied := event.GateDecision{Verdict: event.Deny, Findings: []event.Finding{{Verdict: event.Deny, By: event.ByRule, Name: "http(ads.test)"}}}
	answered := func(outcome event.Outcome, by string) event.GateDecision {
		return event.GateDecision{Verdict: event.Ask, Findings: []event.Finding{{Verdict: event.Ask, By: event.ByPreset}}, Approval: &event.Approval{Outcome: outcome, By: by}}
	}
	call := []event.Data{event.ToolCall{ID: "1", Tool: "shell", Args: []byte(`{"command":"npm ci"}`)}}
	const output = "added 300\n[Network: a connection to ads.test was refused: denied.]\n[Network: a connection to b.test was closed.]"
	result := []event.Data{event.ToolResult{ID: "1", Tool: "shell", Status: event.Ran, Content: output}}
	install := slices.Concat(call,
		connections(300, "1", "a.test", allowed), connections(20, "1", "ads.test", denied),
		connections(1, "1", "b.test", answered(event.AllowedOnce, "the user")), connections(9, "1", "b.test", answered(event.AllowedOnce, "shell")), result)
	scan := slices.Clone(call)
	for i := range 30 {
		scan = append(scan, connections(1, "1", fmt.Sprintf("h%02d.test", i), answered(event.Unavailable, ""))...)
	}
	tell := func(view render.View, events []event.Data) string {
		story := render.Story{View: view}
		var rows []render.Row
		for _, data := range events {
			rows = append(rows, story.Tell(event.Event{Data: data})...)
		}
		var text strings.Builder
		for _, row := range append(rows, story.Pending()...) {
			text.WriteString("\n" + new(render.Printer).Format(row))
		}
		return text.String()
	}
	for _, c := range []struct{ got, want string }{
		{tell(render.Progress, install), `
● shell npm ci
└ no connection to ads.test: denied by rule http(ads.test)
└ connection to b.test approved by the user
└ connected to a.test (300 times), b.test (10 times)
│ added 300
│ [Network: a connection to b.test was closed.]`},
		{tell(render.Decisions, install), `
● shell npm ci
└ a.test: allowed by rule http(a.test)
└ no connection to ads.test: denied by rule http(ads.test)
└ connection to b.test approved by the user
└ connected to a.test (300 times), b.test (10 times)`},
		{tell(render.Progress, slices.Concat(
			connections(2, "", "a.test", allowed), connections(2, "gone", "ads.test", denied),
			[]event.Data{event.TurnStart{Turn: 2}}, connections(1, "", "a.test", allowed))), `
! a job: no connection to ads.test: denied by rule http(ads.test)
· in the background: connected to a.test (2 times)
· in the background: connected to a.test`},
	} {
		if c.got != c.want {
			t.Errorf("got:%s\nwant:%s", c.got, c.want)
		}
	}
	if got := tell(render.Progress, append(scan, result...)); strings.Count(got, "no connection to") != 8 || !strings.Contains(got, "refused in all: h00.test, ") {
		t.Errorf("got:%s", got)
	}
}
