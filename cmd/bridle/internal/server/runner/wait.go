package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

func (h *holder) approve(ctx context.Context, r host.ApprovalRequest) (event.Approval, error) {
	if r.Escapes && !h.approveEscapes {
		return event.Approval{
			Outcome: event.Rejected, By: "the server",
			Reason: "a client cannot approve leaving the sandbox or the workspace, or touching a guarded file; stay within them, or ask the operator for a rule or for approve_escapes",
		}, nil
	}
	answer, err := await(ctx, h, store.Approval{
		Waiting: store.NewWaiting(r.CallID, r.Agent, h.Catalog.Limits.AnswerTimeout),
		Tool:    r.Tool, Args: r.Args, Original: r.Original, Effects: r.Effects, Findings: r.Findings,
	})
	if answer == nil {
		return event.Approval{Outcome: event.Unavailable}, err
	}
	return answer.Approval, nil
}

func (h *holder) ask(ctx context.Context, r host.QuestionRequest) ([]host.Answer, error) {
	timeout := h.Catalog.Limits.AnswerTimeout
	answer, err := await(ctx, h, store.Questions{Waiting: store.NewWaiting(r.CallID, r.Agent, timeout), Plan: r.Plan, Questions: r.Questions})
	if err != nil {
		return nil, err
	} else if answer == nil {
		return nil, fmt.Errorf("nobody answered within %s", timeout)
	}
	return answer.Answers, nil
}

// await shows a request to the client, and returns the answer, or nil if none comes in time.
func await[R store.Request](ctx context.Context, h *holder, request R) (*store.Answer, error) {
	woken, stop := h.Store.Hub.Watch(store.Topic{Kind: store.Work, Session: h.id})
	defer stop()
	wait, detached := request.Wait(), context.WithoutCancel(ctx)
	if err := store.Ask(detached, h.Store, h.id, request); err != nil {
		return nil, err
	}
	h.Counts.Waiting.Add(1)
	defer h.Counts.Waiting.Add(-1)
	expired := time.After(time.Until(wait.Expires))
	for over := false; !over; {
		over = true
		select {
		case <-woken:
			over, _ = h.Store.Answered(ctx, h.id, wait.ID) // after a failure, the next wake-up or the timeout reads it
		case <-expired:
		case <-ctx.Done():
		case <-h.draining: // a drain does not wait for a person
			if t := h.turn.Load(); t != nil {
				t.cancel(host.ErrHandover)
			}
		}
	}
	return h.Store.Withdraw(detached, h.id, wait.ID)
}
