package host

import (
	"context"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/model"
)

// turn is one prompt and the steps that answer it. Whatever else takes part
// attaches at one of four seams, in newTurn: before a step, after a model
// error, as a tool of the gate, or as a hook.
type turn struct {
	*Session
	gate       *gate.Gate
	beforeStep []func(context.Context) error
	// afterError may repair what made the model fail, and ask for another try.
	afterError []func(context.Context, error) (retry bool, err error)

	// earlier is the input that was queued when the turn began.
	earlier []event.Data
}

// run takes the turn on from where the journal has it, and returns nil once the
// model has answered.
func (t *turn) run(ctx context.Context, prompt string) (err error) {
	done := false
	switch at := t.state.Progress(); {
	case !at.Prompted:
		if prompt, err = t.screen(ctx, "", prompt); err == nil {
			err = t.log.Append(append(t.earlier, event.UserMessage{Text: prompt})...)
		}
	case at.Answered:
		done, err = t.conclude(ctx)
	}
	for !done && err == nil {
		done, err = t.step(ctx)
	}
	return err
}

// step sends one request, and acts on the reply.
func (t *turn) step(ctx context.Context) (done bool, err error) {
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	if err := t.budget.Step(); err != nil {
		return false, err
	}
	for _, prepare := range t.beforeStep {
		if err := prepare(ctx); err != nil {
			return false, err
		}
	}
	reply, err := t.generate(ctx)
	switch {
	case err != nil:
		return false, t.mend(ctx, err)
	case len(reply.Calls) == 0:
		return t.conclude(ctx)
	case reply.FinishReason == model.Filtered:
		return false, errFiltered
	case reply.FinishReason == model.CutOff:
		return false, t.log.Append(append(notStarted(reply.Calls), event.Notice{Source: "model", Text: t.cutOff().Error()})...)
	}
	calls := make([]gate.Call, len(reply.Calls))
	for i, call := range reply.Calls {
		calls[i] = gate.Call{ID: call.ID, Tool: call.Tool, Args: []byte(call.Arguments)}
	}
	_, err = t.gate.Do(ctx, calls...)
	return false, err
}

// mend returns nil if the step is worth another try.
func (t *turn) mend(ctx context.Context, failure error) error {
	for _, repair := range t.afterError {
		if retry, err := repair(ctx, failure); retry || err != nil {
			return err
		}
	}
	return failure
}

// mayEnd reports whether an answer ends the turn. A hook that objects, or a
// steer that came too late for it, sends the model back to work.
func (t *turn) mayEnd(ctx context.Context, answer string) (bool, error) {
	out, err := t.hooks.Fire(ctx, abi.Hook{Event: abi.PreTurnEnd, Text: answer})
	switch {
	case err != nil:
		return false, err
	case out.Block == nil:
		return t.stopSteering(), nil
	}
	message, err := hook.SendBack(*out.Block, t.state.Progress().SendBacks)
	if err != nil {
		return false, unfinished{err}
	}
	return false, t.log.Append(message)
}

// notStarted closes the calls of a reply that the token limit cut off.
func notStarted(calls []event.Call) (results []event.Data) {
	for _, call := range calls {
		results = append(results, event.ToolResult{
			ID: call.ID, Tool: call.Tool, Status: event.NotStarted, IsError: true,
			Content: callCutOff,
		})
	}
	return results
}
