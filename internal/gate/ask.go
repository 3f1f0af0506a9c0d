package gate

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/safecall"
)

// Approver decides on a call whose verdict is ask.
type Approver func(context.Context, Question) (event.Approval, error)

// Question is a call with its final arguments, and who asks about it.
type Question struct {
	abi.Hook
	// Original are the arguments as they came, if a hook rewrote them.
	Original json.RawMessage
	Findings []event.Finding
}

// OnlyPresetAsks reports whether no rule or hook asks.
func (q Question) OnlyPresetAsks() bool {
	return !slices.ContainsFunc(q.Findings, func(f event.Finding) bool { return f.Verdict == event.Ask && f.By != event.ByPreset && !f.Audit })
}

func (t *trial) ask(ctx context.Context) error {
	if t.decision.Verdict != event.Ask {
		return nil
	}
	// The caller has approved its own arguments, not a hook's.
	if t.call.Approved && t.decision.Args == nil {
		t.decision.Approval = &event.Approval{Outcome: event.AllowedOnce, By: t.call.Caller}
		return nil
	}
	request := func() abi.Hook {
		ev := t.event(abi.PermissionRequest)
		ev.Reason = Objections(t.decision.Findings)
		return ev
	}
	out, err := t.Hooks.Fire(ctx, request())
	if err != nil {
		return err
	}
	if out.Block != nil {
		t.find(*out.Block)
		return nil
	}
	// Whoever is asked should already see the events that led here.
	if err := t.Log.Sync(); err != nil {
		return err
	}
	t.decision.Approval = &event.Approval{Outcome: event.Unavailable}
	for _, approve := range t.Approvers {
		q := Question{Hook: request(), Findings: slices.Clone(t.decision.Findings)}
		if t.decision.Args != nil {
			q.Original = slices.Clone(t.call.Args)
		}
		answer, err := safecall.Call(ctx, func() (event.Approval, error) { return approve(ctx, q) })
		switch {
		case ctx.Err() != nil:
			t.decision.Approval = &event.Approval{Outcome: event.ApprovalCancelled}
			return nil
		case err != nil:
			// The next approver might allow what this one would have refused.
			t.decision.Approval.Reason = "an approver failed: " + err.Error()
			return nil
		case slices.Contains([]event.Outcome{event.AllowedOnce, event.Rejected, event.ApprovalCancelled}, answer.Outcome):
			t.decision.Approval = &answer
			return nil
		}
	}
	return nil
}
