package host

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate/budget"
	"github.com/bridle/bridle/internal/journal/fold"
)

// Result is how a turn went.
type Result struct {
	// Reason is empty if the turn never began or, from [Session.RunOnce], is not
	// known to have ended.
	Reason event.Reason
	// Text is the model's last answer.
	Text string
	// Steps counts the model's replies, and Calls the calls that reached the
	// gate. Of those, Refused did not run, and Unanswered were refused because
	// no approver answered.
	Steps, Calls, Refused, Unanswered int
	// Usage includes summaries. It and the counts of calls include sub-agents.
	Usage    event.Usage
	Duration time.Duration
}

// unfinished is the error of a turn with no whole answer, or that a hook would not let end.
type unfinished struct{ error }

// Run runs one turn, and returns once its end is on the disk. The error is nil
// exactly when the result's reason is [event.Completed]. To end ctx cancels the
// turn: the model's stream, the guests and every command.
//
// While another turn runs, the prompt is a follow-up: Run waits for its own turn.
// A prompt that is blank or over 16 MiB begins no turn.
func (s *Session) Run(ctx context.Context, prompt string) (Result, error) {
	return s.runTurn(ctx, "", prompt)
}

// runTurn runs a turn, whose ID may be empty.
func (s *Session) runTurn(ctx context.Context, id, prompt string) (Result, error) {
	if err := checkInput("prompt", prompt); err != nil {
		return Result{}, err
	}
	ctx, leave, err := s.takeTurn(ctx)
	if err != nil {
		return Result{}, err
	}
	defer leave()

	if outcome, ended := s.state.Outcome(id); ended {
		return s.repeat(outcome)
	}
	began := time.Now()
	if id != "" && id == s.state.Progress().ID {
		began = began.Add(-s.state.Meter().Turn.Time)
		if s.observer.OnTakeUp != nil {
			s.observer.OnTakeUp(s.state.Meter().Turns)
		}
	} else if err := s.log.Append(s.interrupt()...); err != nil {
		return Result{}, err
	}
	ctx, cancel := s.budget.Deadline(ctx)
	defer cancel()
	s.permissions.unbind()
	ctx, t := s.newTurn(ctx, s.snapshot(ctx))
	if id != "" {
		t.gate.SyncReads, t.beforeStep = true, slices.Insert(t.beforeStep, 0, s.checkHandover)
	}
	if err = s.beginTurn(id); err == nil {
		err = t.run(ctx, prompt)
	}
	result, err := t.end(ctx, id, err, time.Since(began))
	if result.Reason == "" && s.observer.OnLetGo != nil {
		s.observer.OnLetGo()
	}
	return result, err
}

// end closes a turn that has stopped with the given error.
func (t *turn) end(ctx context.Context, id string, cause error, took time.Duration) (Result, error) {
	t.mu.Lock()
	t.steerable = false
	t.mu.Unlock()

	if cause != nil && ctx.Err() != nil {
		cause = context.Cause(ctx)
	}
	if id != "" && errors.Is(cause, ErrHandover) {
		return t.leaveOpen()
	}
	at := t.state.Progress()
	end := event.TurnEnd{Turn: t.state.Meter().Turns, ID: id, Reason: event.Completed, DurationMS: took.Milliseconds()}
	var results, told []event.Data
	if cause != nil {
		end.Reason, end.Detail = reasonFor(ctx, cause), cause.Error()
		if results = t.closeCalls(false); at.Prompted {
			told = tellModel(end.Reason)
		}
	}
	err := t.log.Append(results...)
	if err == nil {
		err = t.farewell(ctx, abi.Hook{Event: abi.TurnEnd, Reason: string(end.Reason), Text: at.Answer})
	}
	if err == nil {
		err = t.log.Flush(append(told, end)...)
	}
	if err != nil && id != "" {
		return Result{}, err
	} else if err != nil {
		end.Reason, cause = event.Failed, err
	}
	spent := t.state.Meter().Turn
	spent.Time = took
	return newResult(end.Reason, at.Answer, spent), cause
}

func newResult(reason event.Reason, answer string, spent fold.Spent) Result {
	return Result{reason, answer, spent.Steps, spent.Calls, spent.Refused, spent.Unanswered, spent.Usage, spent.Time}
}

func reasonFor(ctx context.Context, err error) event.Reason {
	_, over := errors.AsType[*budget.Error](err)
	_, refused := errors.AsType[unfinished](err)
	switch {
	case over:
		return event.OutOfBudget
	case ctx.Err() != nil:
		return event.Cancelled
	case refused:
		return event.Unfinished
	case errors.Is(err, ErrBlocked):
		return event.Blocked
	}
	return event.Failed
}

// farewell tells the hooks of an end. They hear of it even after a
// cancellation, but cannot hold that up for long.
func (s *Session) farewell(ctx context.Context, ev abi.Hook) error {
	const grace = 250 * time.Millisecond
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	if _, err := s.hooks.Fire(late, ev); late.Err() == nil {
		return err
	}
	return nil
}
