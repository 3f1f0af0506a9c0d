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

func (p *pending) ask(ctx context.Context) error {
	if p.decision.Verdict != event.Ask {
		return nil
	}
	// The caller has approved its own arguments, not a hook's.
	if p.call.Approved && p.decision.Args == nil {
		p.decision.Approval = &event.Approval{Outcome: event.AllowedOnce, By: p.call.Caller}
		return nil
	}
	request := func() abi.Hook {
		ev := p.hookEvent(abi.PermissionRequest)
		ev.Reason = Objections(p.decision.Findings)
		return ev
	}
	out, err := p.Hooks.Fire(ctx, request())
	if err != nil {
		return err
	}
	if out.Block != nil {
		p.addFinding(*out.Block)
		return nil
	}
	// Whoever is asked should already see the events that led here.
	if err := p.Log.Sync(); err != nil {
		return err
	}
	// The approvers are asked in order, until one answers.
	p.decision.Approval = &event.Approval{Outcome: event.Unavailable}
	for _, approve := range p.Approvers {
		q := Question{Hook: request(), Findings: slices.Clone(p.decision.Findings)}
		if p.decision.Args != nil {
			q.Original = slices.Clone(p.call.Args)
		}
		answer, err := safecall.Call(ctx, func() (event.Approval, error) { return approve(ctx, q) })
		switch {
		case ctx.Err() != nil:
			p.decision.Approval = &event.Approval{Outcome: event.ApprovalCancelled}
			return nil
		case err != nil:
			// The next approver might allow what this one would have refused.
			p.decision.Approval.Reason = "an approver failed: " + err.Error()
			return nil
		case slices.Contains([]event.Outcome{event.AllowedOnce, event.Rejected, event.ApprovalCancelled}, answer.Outcome):
			p.decision.Approval = &answer
			return nil
		}
	}
	return nil
}
