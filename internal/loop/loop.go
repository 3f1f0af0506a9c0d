// Package loop runs a session's turns: steps, requests, and input that arrives
// meanwhile. It knows no tool, goal, skill or memory. Those are features, which
// attach through package feature.
//
// Start at [Loop.Run], and then read turn.go.
package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/budget"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/loop/feature"
)

var (
	// ErrIdle says that there is no turn to steer.
	ErrIdle = errors.New("no turn is running")
	// ErrHandover says that a turn was let go without being ended.
	ErrHandover = errors.New("the turn was handed over")
)

func unfinished(err error) error { return mark.As(err, feature.ErrUnfinished) }

// Loop runs the turns of one session. Its caller sees to it that Run and
// BetweenTurns take turns. The other methods may be called at any time.
type Loop struct {
	feature.Parts
	// NewTurn returns the session's features as they are now.
	NewTurn func(context.Context) *feature.Turn
	// These may be nil. Package host describes them.
	OnText   func(delta string)
	OnTakeUp func(turn int)
	OnLetGo  func()

	handingOver atomic.Bool

	mu sync.Mutex
	// steerable says that a turn is running and will take another step if asked.
	steerable bool
}

// Run runs one turn, and returns once its end is on the disk. A turn with an ID
// runs only once: if it has ended, Run returns its outcome, and if it is open, it
// goes on. The outcome has no reason if the turn is not known to have ended.
func (l *Loop) Run(ctx context.Context, id, prompt string) (fold.Outcome, error) {
	if outcome, ended := l.State.Outcome(id); ended {
		if err := l.Log.Sync(); err != nil { // the fold may be ahead of the disk
			return fold.Outcome{}, err
		}
		return outcome, errorOf(outcome)
	}
	began := time.Now()
	if id != "" && id == l.State.Progress().ID {
		began = began.Add(-l.State.Meter().Turn.Time)
		if l.OnTakeUp != nil {
			l.OnTakeUp(l.State.Meter().Turns)
		}
	} else if err := l.Log.Append(interrupt(l.State)...); err != nil {
		return fold.Outcome{}, err
	}
	ctx, cancel := l.Model.Budget.Deadline(ctx)
	defer cancel()
	features := l.NewTurn(ctx)
	features.Gate.SyncReads = id != ""
	t := &turn{Loop: l, features: features, header: l.newHeader(features), id: id, earlier: l.State.Queued()}
	err := l.beginTurn(id)
	if err == nil {
		err = t.run(ctx, prompt)
	}
	outcome, err := t.end(ctx, err, time.Since(began))
	if outcome.Reason == "" && l.OnLetGo != nil {
		l.OnLetGo()
	}
	return outcome, err
}

// BetweenTurns runs work that sends requests of its own, with the header up to date.
func (l *Loop) BetweenTurns(ctx context.Context, work func(context.Context) error) error {
	err := l.newHeader(l.NewTurn(ctx)).update(ctx)
	if err == nil {
		err = work(ctx)
	}
	return cmp.Or(l.Log.Flush(), err)
}

// Handover makes a turn with an ID return [ErrHandover] in place of its next step.
func (l *Loop) Handover() { l.handingOver.Store(true) }

// end closes a turn that has stopped with the given error.
func (t *turn) end(ctx context.Context, cause error, took time.Duration) (fold.Outcome, error) {
	t.mu.Lock()
	t.steerable = false
	t.mu.Unlock()

	if cause != nil && ctx.Err() != nil {
		cause = context.Cause(ctx)
	}
	if t.id != "" && errors.Is(cause, ErrHandover) {
		return fold.Outcome{}, cmp.Or(t.Log.Flush(closeCalls(t.State, false)...), ErrHandover)
	}
	at := t.State.Progress()
	end := event.TurnEnd{Turn: t.State.Meter().Turns, ID: t.id, Reason: event.Completed, DurationMS: took.Milliseconds()}
	var results, told []event.Data
	if cause != nil {
		end.Reason, end.Detail = reasonFor(ctx, cause), cause.Error()
		results = closeCalls(t.State, false)
	}
	if at.Prompted {
		told = tellModel(end.Reason)
	}
	err := t.Log.Append(results...)
	if err == nil {
		err = t.FireEndHooks(ctx, abi.Hook{Event: abi.TurnEnd, Reason: string(end.Reason), Text: at.Answer})
	}
	if err == nil {
		err = t.Log.Flush(append(told, end)...)
	}
	if err != nil && t.id != "" {
		return fold.Outcome{}, err
	} else if err != nil {
		end.Reason, cause = event.Failed, err
	}
	spent := t.State.Meter().Turn
	spent.Time = took
	return fold.Outcome{TurnEnd: end, Answer: at.Answer, Spent: spent}, cause
}

func reasonFor(ctx context.Context, err error) event.Reason {
	_, over := errors.AsType[*budget.Error](err)
	switch {
	case over:
		return event.OutOfBudget
	case ctx.Err() != nil:
		return event.Cancelled
	case errors.Is(err, feature.ErrUnfinished):
		return event.Unfinished
	case errors.Is(err, hook.ErrBlocked):
		return event.Blocked
	}
	return event.Failed
}

// errorOf returns the error with which a stored turn ended.
func errorOf(o fold.Outcome) error {
	switch {
	case o.Reason == event.Completed:
		return nil
	case o.Reason == event.Blocked:
		return mark.As(errors.New(o.Detail), hook.ErrBlocked)
	case o.Reason == event.Cancelled:
		return mark.As(errors.New(o.Detail), context.Canceled)
	case o.Detail == "":
		return fmt.Errorf("the turn was %s", o.Reason)
	}
	return errors.New(o.Detail)
}

// FireEndHooks tells the hooks of an end. They hear of it even after a
// cancellation, but cannot hold that up for long.
func (l *Loop) FireEndHooks(ctx context.Context, ev abi.Hook) error {
	const grace = 250 * time.Millisecond
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	if _, err := l.Hooks.Fire(late, ev); late.Err() == nil {
		return err
	}
	return nil
}

// Resumption returns the events that close what a dead process left open, with the
// one that resumes the session. With keepTurn, a turn that has an ID stays open.
func Resumption(state *fold.State, resumed event.SessionResume, keepTurn bool) []event.Data {
	if keepTurn && state.Progress().ID != "" {
		return append([]event.Data{resumed}, closeCalls(state, true)...)
	}
	return append(Interruption(state), resumed)
}

// Interruption returns the events that close the calls and the turn which a dead process left open.
func Interruption(state *fold.State) []event.Data {
	return slices.Concat(closeCalls(state, true), interrupt(state))
}

// interrupt returns the events that end the open turn, if there is one.
func interrupt(state *fold.State) []event.Data {
	meter := state.Meter()
	if !meter.Open {
		return nil
	}
	end := event.TurnEnd{Turn: meter.Turns, ID: state.Progress().ID, Reason: event.Interrupted, DurationMS: meter.Turn.Time.Milliseconds()}
	return append(tellModel(end.Reason), end)
}

// closeCalls gives a result to each of the model's calls that has none, and
// after a crash to everybody's.
func closeCalls(state *fold.State, crashed bool) (results []event.Data) {
	for _, call := range state.OpenCalls() {
		result := event.ToolResult{ID: call.ID, Tool: call.Tool, Caller: call.Caller, IsError: true, Status: event.NotStarted, Content: gate.NotStarted}
		if call.Permitted {
			result.Status, result.Content = event.OutcomeUnknown, gate.OutcomeUnknown
		}
		if crashed || call.Caller == "" {
			results = append(results, result)
		}
	}
	return results
}

// tellModel explains a turn that stopped short, or the model would take the
// work for done or start it again.
func tellModel(reason event.Reason) []event.Data {
	text := map[event.Reason]string{
		event.Cancelled:   "The user cancelled the turn here. Do not go on with it unless asked.",
		event.OutOfBudget: "The turn stopped here because its budget ran out.",
		event.Interrupted: "The turn stopped here because Bridle was interrupted.",
	}[reason]
	if text == "" {
		return nil
	}
	return []event.Data{event.ContextMessage{Source: "bridle", Text: text}}
}

// Queue accepts input for the next step, and returns once it is on the disk. A
// person's fails with [ErrIdle] unless a turn will take it.
func (l *Loop) Queue(ctx context.Context, source surface.Source, text string) error {
	if err := feature.CheckInput("text", text); err != nil {
		return err
	}
	out, err := l.Hooks.Screen(ctx, source, text)
	if err != nil {
		return err
	}
	if source.Kind == surface.FromPerson {
		err = out.Err("prompt")
	} else {
		err = out.Err("context")
	}
	if err != nil {
		return err
	}
	if err := l.enqueue(event.InputQueued{Source: source.Name, Text: out.Text}); err != nil {
		return err
	}
	return l.Log.Sync()
}

func (l *Loop) enqueue(input event.InputQueued) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if input.Source == "" && !l.steerable {
		return ErrIdle
	}
	return l.Log.Append(input)
}

// beginTurn opens a turn unless one is open, and lets it be steered.
func (l *Loop) beginTurn(id string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.steerable = true
	if meter := l.State.Meter(); !meter.Open {
		return l.Log.Append(event.TurnStart{Turn: meter.Turns + 1, ID: id})
	}
	return nil
}

// stopSteering takes no more steers and returns true, unless one is waiting.
func (l *Loop) stopSteering() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.steerable = slices.ContainsFunc(l.State.Queued(), func(message event.Data) bool {
		_, steer := message.(event.UserMessage)
		return steer
	})
	return !l.steerable
}
