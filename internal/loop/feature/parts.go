package feature

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// Parts are what a session's features are built from.
type Parts struct {
	Recipe    *recipe.Recipe
	Workspace workspace.Workspace
	Log       *journal.Log
	State     *fold.State
	Hooks     *hook.Chain
	// Rules returns what governs the session now.
	Rules func() *rule.Set
	Model *model.Sender
	// Warn journals a notice, unless the session or one of its sub-agents has had it.
	Warn func(event.Notice)
	// Tighten calls the OnTighten of the session's features, and of its sub-agents'.
	Tighten func()
}

// Control is the event by which hooks judge a person's change of a setting.
func Control(setting, value string) abi.Hook {
	return abi.Hook{Event: abi.PreRunControl, Source: setting, Text: value}
}

// Consent asks the hooks of an event about a change. If one objects, the error
// is a [hook.ErrBlocked].
func (p Parts) Consent(ctx context.Context, ev abi.Hook) error {
	out, err := p.Hooks.Fire(ctx, ev)
	if err != nil || out.Block == nil {
		return err
	}
	return errors.Join(out.Err("change"), p.Log.Sync())
}

// Change puts a person's change on the disk, unless the hooks of ev block it.
func (p Parts) Change(ctx context.Context, ev abi.Hook, change event.Data) error {
	if err := p.Consent(ctx, ev); err != nil {
		return err
	}
	before := p.Rules().Preset
	err := p.Log.Sync(change)
	if p.Rules().Preset < before {
		p.Tighten()
	}
	return err
}

// Tell puts Bridle's own words on the surface, under the name of a source.
func (p Parts) Tell(ctx context.Context, source, text string) error {
	_, err := p.Hooks.Admit(ctx, hook.Content{Source: surface.Source{Kind: surface.FromBridle, Name: source}, Text: text})
	return err
}

// maxInput is far more than any model's window holds.
const maxInput = 16 << 20

// CheckInput refuses a prompt, a steer, an inject or a goal that is blank or too long.
func CheckInput(what, text string) error {
	switch {
	case len(text) > maxInput:
		return fmt.Errorf("the %s is over the limit of %d MiB; put it in a file for the model to read", what, maxInput>>20)
	case strings.TrimSpace(text) == "":
		return fmt.Errorf("the %s is empty", what)
	}
	return nil
}
