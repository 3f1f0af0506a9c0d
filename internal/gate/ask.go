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
	// Files are set if the question is about observed writes, and Unclear if the
	// person may have made those.
	Files   []event.ChangedFile
	Unclear bool
	// Command is that of the [Call].
	Command string
}

// OnlyPresetAsks reports whether an allow rule would have let the call through.
func (q Question) OnlyPresetAsks() bool {
	return !q.Observed && !slices.ContainsFunc(q.Findings, func(f event.Finding) bool { return f.Verdict == event.Ask && f.By != event.ByPreset && !f.Audit })
}

func (p *pending) ask(ctx context.Context) error {
	if p.decision.Verdict != event.Ask {
		return nil
	}
	// The caller has approved its own arguments, not a hook's.
	unanswered := func(f event.Finding) bool {
		return f.Verdict == event.Ask && !f.Audit && p.call.Answered != nil && !p.call.Answered(f)
	}
	if p.call.Approved && p.decision.Args == nil && !slices.ContainsFunc(p.decision.Findings, unanswered) {
		p.decision.Approval = &event.Approval{Outcome: event.AllowedOnce, By: p.call.Caller}
		return nil
	}
	question := func() Question {
		q := Question{Hook: p.hookEvent(abi.PermissionRequest), Findings: slices.Clone(p.decision.Findings), Command: p.call.Command}
		if p.decision.Args != nil {
			q.Original = slices.Clone(p.call.Args)
		}
		return q
	}
	approval, block, err := p.approve(ctx, question)
	p.decision.Approval = approval
	if block != nil {
		p.addFinding(*block)
	}
	return err
}

// approve puts a question to the permission_request hooks and then to the approvers,
// in order, until one answers. Each gets a question of its own, which it could change.
func (g *Gate) approve(ctx context.Context, question func() Question) (_ *event.Approval, block *event.Finding, _ error) {
	request := func() Question {
		q := question()
		q.Reason = Objections(q.Findings)
		return q
	}
	out, err := g.Hooks.Fire(ctx, request().Hook)
	if err != nil || out.Block != nil {
		return nil, out.Block, err
	}
	// Whoever is asked should already see the events that led here.
	if err := g.Log.Sync(); err != nil {
		return nil, nil, err
	}
	for _, approve := range g.Approvers {
		q := request()
		answer, err := safecall.Call(ctx, func() (event.Approval, error) { return approve(ctx, q) })
		switch {
		case ctx.Err() != nil:
			return &event.Approval{Outcome: event.ApprovalCancelled}, nil, nil
		case err != nil:
			// The next approver might allow what this one would have refused.
			return &event.Approval{Outcome: event.Unavailable, Reason: "an approver failed: " + err.Error()}, nil, nil
		case slices.Contains([]event.Outcome{event.AllowedOnce, event.Rejected, event.ApprovalCancelled}, answer.Outcome):
			return &answer, nil, nil
		}
	}
	return &event.Approval{Outcome: event.Unavailable}, nil, nil
}
