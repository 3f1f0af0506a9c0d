// Package hook consults a session's hooks. It holds the one rule that all
// events share: a hook that gives no valid answer has not said yes.
//
// Start at [Chain.Admit], which takes content to the model, and at [Chain.Fire] for
// other events. The gate runs pre_tool_use itself, through [Chain.With].
package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
)

// power is what a hook can do at an event, beyond continuing.
type power uint8

const (
	blocks power = 1 << iota
	asks
	rewritesArgs
	rewritesText
)

var powers = map[abi.Event]power{
	abi.PrePrompt:         blocks | rewritesText,
	abi.PreToolUse:        blocks | asks | rewritesArgs,
	abi.PermissionRequest: blocks,
	abi.PreToolResult:     blocks | rewritesText,
	abi.PreContext:        blocks | rewritesText,
	abi.PreCompact:        blocks | rewritesText,
	abi.PreTurnEnd:        blocks,
	abi.PrePlan:           blocks,
	abi.PreRunControl:     blocks,
	abi.PreMemoryWrite:    blocks,
	abi.MemoryRecall:      0,
	abi.PostPlan:          0,
	abi.SessionStart:      0,
	abi.SessionEnd:        0,
	abi.GenerateStart:     0,
	abi.GenerateEnd:       0,
	abi.PostToolUse:       0,
	abi.PostCompact:       0,
	abi.TurnEnd:           0,
}

// Events returns the names of the events that there are, sorted.
func Events() []string {
	var names []string
	for e := range powers {
		names = append(names, string(e))
	}
	slices.Sort(names)
	return names
}

// Hook is a guest in its role as a hook.
type Hook struct {
	Name   string
	Events []abi.Event
	// Audit has its findings journaled and ignored.
	Audit bool
	// Skip lets the action go on when the hook fails.
	Skip bool
	// Rewrite says that it has the grant to rewrite.
	Rewrite bool
	// Builtin says that the hook is one of Bridle's own guests.
	Builtin bool
	// Rank is 0 for most hooks, higher for builtin:secrets, and higher still for a policy's.
	// A hook sees a text again after one of lower rank has rewritten it.
	Rank int
	// Call returns the hook's decision, and the changes to its state. Those
	// take effect only when they are journaled.
	Call func(context.Context, abi.Hook) (abi.Decision, []event.GuestState, error)
	// From, if set, returns the same hook as it would answer from an earlier state.
	From func(state map[string]json.RawMessage) Hook
}

// Answer is what came of consulting one hook.
type Answer struct {
	// Finding is nil if the hook just continued.
	Finding *event.Finding
	// Args and Text are a rewrite that the caller is to apply.
	Args  json.RawMessage
	Text  *string
	State []event.GuestState
}

// verdict returns the verdict that counts.
func (a Answer) verdict() event.Verdict {
	if a.Finding == nil || a.Finding.Audit {
		return event.Allow
	}
	return a.Finding.Verdict
}

// Consult calls the hook, and checks its answer.
func (h Hook) Consult(ctx context.Context, ev abi.Hook) Answer {
	decision, state, err := h.Call(ctx, ev)
	can := powers[ev.Event]
	if err == nil && can != 0 {
		err = h.check(decision, ev.Event)
	}
	if err != nil {
		failure := h.Failure(err)
		if can == 0 { // an observer's failure stops nothing
			failure.Finding.Verdict = event.Allow
		}
		return failure
	}
	answer := Answer{State: state}
	switch {
	case can == 0: // the hook only observes
	case decision.Action == abi.ActionBlock:
		answer.Finding = h.Finding(event.Deny, decision.Reason)
	case decision.Action == abi.ActionAsk:
		answer.Finding = h.Finding(event.Ask, decision.Reason)
	case decision.Action == abi.ActionRewrite && (can&rewritesArgs != 0 || *decision.Text != ev.Text):
		answer.Finding = h.Finding(event.Allow, decision.Reason)
		answer.Finding.Rewrote = true
		if !h.Audit {
			answer.Args, answer.Text = decision.Args, decision.Text
		}
	}
	return answer
}

// check refuses a decision that the hook may not make at an event.
func (h Hook) check(d abi.Decision, at abi.Event) error {
	can := powers[at]
	switch d.Action {
	case abi.ActionContinue, abi.ActionBlock:
		return nil
	case abi.ActionAsk:
		if can&asks != 0 {
			return nil
		}
	case abi.ActionRewrite:
		switch {
		case can&(rewritesArgs|rewritesText) == 0:
		case !h.Rewrite:
			return errors.New("it tried a rewrite, and its recipe entry lacks grants = { rewrite = true }")
		case can&rewritesArgs != 0 && len(d.Args) == 0:
			return errors.New(`its rewrite has no "args"`)
		case can&rewritesText != 0 && d.Text == nil:
			return errors.New(`its rewrite has no "text"`)
		default:
			return nil
		}
	default:
		return fmt.Errorf("it answered with the unknown action %.40q; the actions are continue, rewrite, ask and block", d.Action)
	}
	return fmt.Errorf("a hook cannot %s at %s", d.Action, at)
}

// Failure is the answer of a hook that gave none.
func (h Hook) Failure(err error) Answer {
	finding := h.Finding(event.Deny, err.Error())
	finding.Failed = true
	if h.Skip {
		finding.Verdict = event.Allow
	}
	return Answer{Finding: finding}
}

// Finding returns a finding in the hook's name.
func (h Hook) Finding(verdict event.Verdict, reason string) *event.Finding {
	const longest = 4096
	if len(reason) > longest {
		// The cut falls between words, so that it leaves no part of a secret.
		reason = reason[:strings.LastIndexAny(reason[:longest], " \n")+1] + "…"
	}
	return &event.Finding{Verdict: verdict, By: event.ByHook, Name: h.Name, Reason: reason, Audit: h.Audit}
}
