package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/clip"
)

// Outcome is a verdict's name, or [Rewrite].
type Outcome string

// The outcomes.
const (
	Allow Outcome = "allow"
	// Rewrite is an allow, after a hook has changed the arguments or the text.
	Rewrite Outcome = "rewrite"
	Ask     Outcome = "ask"
	Deny    Outcome = "deny"
)

// OutcomeOf returns the outcome of a verdict.
func OutcomeOf(v event.Verdict, rewritten bool) Outcome {
	if rewritten && v <= event.Allow {
		return Rewrite
	}
	return Outcome(max(v, event.Allow).String())
}

// Cause is who brought about which outcome, and at which event.
type Cause struct {
	By     event.Judge `json:"by"`
	Name   string      `json:"name,omitempty"`
	Origin string      `json:"origin,omitempty"`
	// Failed says that a hook gave no answer.
	Failed bool `json:"failed,omitempty"`
	// Lifted says that the judge did this at the time, and would no longer.
	Lifted bool      `json:"lifted,omitempty"`
	Event  abi.Event `json:"event"`
	// Before is the recorded outcome, in a backtest.
	Before  Outcome `json:"before,omitempty"`
	Outcome Outcome `json:"outcome"`
}

// The values of [Cause.Event] that are not events of hooks.
const (
	// ModelRequest is a request to a model, which no hook judges.
	ModelRequest abi.Event = "model_request"
	// ObservedWrite is one file that a call changed without announcing it.
	ObservedWrite abi.Event = "observed_write"
	// UnclearWrite is an observed write that the person may have made.
	UnclearWrite abi.Event = "unclear_write"
	// WorkspaceChange is all the observed writes of one event.
	WorkspaceChange abi.Event = "workspace_change"
)

// CauseOf returns the cause that a finding is.
func CauseOf(f event.Finding, at abi.Event) Cause {
	return Cause{By: f.By, Name: f.Name, Origin: f.Origin, Failed: f.Failed, Event: at, Outcome: OutcomeOf(f.Verdict, f.Rewrote)}
}

// Who names the judge, as in: rule read(.env).
func (c Cause) Who() string {
	who := strings.TrimSpace(string(c.By) + " " + c.Name)
	if c.Failed {
		who += ", which failed"
	}
	return who
}

// Noun names one of the things that were judged.
func (c Cause) Noun() string {
	switch c.Event {
	case abi.PreToolUse:
		return "call"
	case abi.PrePrompt:
		return "prompt"
	case abi.PreToolResult:
		return "result"
	case abi.PreContext:
		return "context item"
	case abi.PreTurnEnd:
		return "answer"
	case ModelRequest:
		return "request"
	case ObservedWrite:
		return "observed write"
	case UnclearWrite:
		return "unclear write"
	case WorkspaceChange:
		return "workspace change"
	}
	return string(c.Event) + " event"
}

// Example points at one event of a group. It quotes no prompt, result or context.
type Example struct {
	Session string    `json:"session"`
	Seq     int64     `json:"seq"`
	Time    time.Time `json:"time"`
	What    string    `json:"what,omitempty"`
	Reason  string    `json:"reason,omitempty"`
}

// ExampleAt returns the example at an event.
func ExampleAt(e event.Event, what, reason string) Example {
	const longest = 200
	return Example{e.Session, e.Seq, e.Time, clip.Bytes(what, longest), clip.Bytes(reason, longest)}
}

// Describe names a call by its tool, and what it acts on.
func Describe(call event.ToolCall) string {
	var args struct{ Command, Path, URL, Pattern string }
	_ = json.Unmarshal(call.Args, &args) // other arguments are shown as they are
	return call.Tool + " " + cmp.Or(args.Command, args.Path, args.URL, args.Pattern, string(call.Args))
}

// DescribeWrite names some changed files, and the call that changed them.
func DescribeWrite(files string, call event.ToolCall, unclear bool) string {
	if unclear {
		return files
	}
	return files + ", by " + Describe(call)
}

const maxExamples = 3

// Group is all that one cause did.
type Group struct {
	Cause
	Count    int `json:"count"`
	Sessions int `json:"sessions"`
	// Examples are the first few that differ.
	Examples []Example `json:"examples"`
}

func (g *Group) offer(e Example) {
	if len(g.Examples) < maxExamples && !slices.ContainsFunc(g.Examples, func(other Example) bool { return other.What == e.What }) {
		g.Examples = append(g.Examples, e)
	}
}

// Groups grow with the number of causes, not of events.
type Groups map[Cause]*Group

// Add counts one event of a session.
func (gs Groups) Add(c Cause, example Example) {
	if gs[c] == nil {
		gs[c] = &Group{Cause: c, Sessions: 1}
	}
	gs[c].Count++
	gs[c].offer(example)
}

// Merge takes over another session's groups.
func (gs Groups) Merge(session Groups) {
	for c, more := range session {
		g := gs[c]
		if g == nil {
			gs[c] = more
			continue
		}
		g.Count, g.Sessions = g.Count+more.Count, g.Sessions+more.Sessions
		for _, e := range more.Examples {
			g.offer(e)
		}
	}
}

// Sorted lists the groups, the largest first, and their examples by time.
func (gs Groups) Sorted() []Group {
	list := make([]Group, 0, len(gs))
	for _, g := range gs {
		slices.SortStableFunc(g.Examples, func(a, b Example) int { return a.Time.Compare(b.Time) })
		list = append(list, *g)
	}
	slices.SortFunc(list, func(a, b Group) int {
		if a.Count != b.Count {
			return b.Count - a.Count
		}
		return cmp.Compare(fmt.Sprint(a.Cause), fmt.Sprint(b.Cause))
	})
	return list
}
