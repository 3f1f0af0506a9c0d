package loop

import (
	"cmp"
	"context"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/loop/feature"
)

// Queue accepts input for the next step, and returns once it is on the disk. A
// person's fails with [ErrIdle] unless a turn will take it.
func (l *Loop) Queue(ctx context.Context, source event.Source, text string) error {
	if err := feature.CheckInput("text", text); err != nil {
		return err
	}
	out, err := l.Hooks.Screen(ctx, source, text)
	if err != nil {
		return err
	}
	if source.Kind == event.FromPerson {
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

// takePrompt puts the prompt on the surface, after the input that came before it.
func (t *turn) takePrompt(ctx context.Context, prompt string) error {
	content := hook.Content{Text: prompt, Earlier: t.earlier}
	content.Source, _ = t.State.Start().SourceOf(event.UserMessage{})
	out, err := t.Hooks.Admit(ctx, content)
	return cmp.Or(err, out.Err("prompt"))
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
