package loop

import (
	"cmp"
	"context"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/model/textcall"
)

// turn is one prompt and the steps that answer it.
type turn struct {
	*Loop
	features *feature.Turn
	header   *header
	// id is empty unless the turn can go on in another process.
	id string
	// earlier is the input that was queued when the turn began.
	earlier []event.Data
	// adapted says that the turn has had its one try with other parameters.
	adapted bool
}

// run takes the turn on from where the journal has it, and returns nil once the
// model has answered.
func (t *turn) run(ctx context.Context, prompt string) (err error) {
	done := false
	switch at := t.State.Progress(); {
	case !at.Prompted:
		err = t.takePrompt(ctx, prompt)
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
	if err := t.prepare(ctx); err != nil {
		return false, err
	}
	reply, err := t.generate(ctx)
	switch {
	case err != nil:
		return false, t.recoverFromModelError(ctx, err)
	case len(reply.Calls) == 0:
		return t.conclude(ctx)
	case reply.FinishReason == model.Filtered:
		return false, errFiltered
	case reply.FinishReason == model.CutOff:
		return false, t.Log.Append(append(notStarted(reply.Calls), event.Notice{Source: "model", Text: t.cutOff().Error()})...)
	}
	calls := make([]gate.Call, len(reply.Calls))
	for i, call := range reply.Calls {
		calls[i] = gate.Call{ID: call.ID, Tool: call.Tool, Args: []byte(call.Arguments)}
	}
	_, err = t.features.Gate.Do(ctx, calls...)
	return false, err
}

// prepare sees that another step may be taken, and brings the surface and the
// header up to date.
func (t *turn) prepare(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := t.Model.Budget.Step(); err != nil {
		return err
	}
	if t.id != "" && t.handingOver.Load() {
		return ErrHandover
	}
	if err := t.Log.Append(append(t.repeatReminder(), t.State.Queued()...)...); err != nil {
		return err
	}
	if err := t.features.BeforeStep(ctx); err != nil {
		return err
	}
	if err := t.header.update(ctx); err != nil {
		return err
	}
	for _, f := range t.features.Features {
		if f.BeforeRequest == nil {
			continue
		}
		if err := f.BeforeRequest(ctx, t.features); err != nil {
			return err
		}
	}
	return nil
}

// generate asks the model, and journals the reply.
func (t *turn) generate(ctx context.Context) (reply event.AssistantMessage, err error) {
	if _, err := t.Hooks.Fire(ctx, abi.Hook{Event: abi.GenerateStart, Step: t.State.Meter().Turn.Steps + 1}); err != nil {
		return reply, err
	}
	var stream textcall.Stream
	reply, err = t.Model.Send(ctx, model.Ask{
		Tokens:    t.State.Tokens,
		OnText:    func(delta string) { t.show(stream.Next(delta)) },
		OnRestart: func() { stream = textcall.Stream{} },
	})
	if err != nil {
		return reply, err
	}
	reply = t.withTextCalls(reply)
	t.show(stream.Rest(reply.Text))
	t.uniqueIDs(reply.Calls)
	if err := t.Log.Append(reply); err != nil {
		return reply, err
	}
	_, err = t.Hooks.Fire(ctx, abi.Hook{Event: abi.GenerateEnd, Text: reply.Text, Reason: reply.FinishReason})
	return reply, err
}

func (t *turn) show(text string) {
	if t.OnText != nil && text != "" {
		t.OnText(text)
	}
}

// recoverFromModelError returns nil if the step is worth another try.
func (t *turn) recoverFromModelError(ctx context.Context, failure error) error {
	if !t.adapted && t.Model.Adapt(t.State.Header(), failure) {
		t.adapted = true
		return nil
	}
	for _, f := range t.features.Features {
		if f.AfterError == nil {
			continue
		}
		if retry, err := f.AfterError(ctx, t.features, failure); retry || err != nil {
			return err
		}
	}
	return failure
}

// mayEnd reports whether an answer ends the turn. A hook or a feature that objects,
// or a steer that came too late for it, sends the model back to work.
func (t *turn) mayEnd(ctx context.Context, answer string) (bool, error) {
	out, err := t.Hooks.Fire(ctx, abi.Hook{Event: abi.PreTurnEnd, Text: answer})
	if err != nil {
		return false, err
	}
	if out.Block != nil {
		message, err := hook.SendBack(*out.Block, t.State.Progress().SendBacks)
		if err != nil {
			return false, unfinished(err)
		}
		return false, t.Log.Append(message)
	}
	for _, f := range t.features.Features {
		if f.MayEnd == nil {
			continue
		}
		objection, err := f.MayEnd(ctx, t.features)
		if err != nil {
			return false, err
		}
		if objection != "" {
			return false, t.Tell(ctx, "bridle", objection)
		}
	}
	return t.stopSteering(), nil
}

// takePrompt puts the prompt on the surface, after the input that came before it.
func (t *turn) takePrompt(ctx context.Context, prompt string) error {
	content := hook.Content{Text: prompt, Earlier: t.earlier}
	content.Source, _ = surface.SourceOf(t.State.Start(), event.UserMessage{})
	out, err := t.Hooks.Admit(ctx, content)
	return cmp.Or(err, out.Err("prompt"))
}
