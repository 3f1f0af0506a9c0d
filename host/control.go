package host

import (
	"context"

	"github.com/bridle/bridle/internal/control/goal"
	"github.com/bridle/bridle/internal/control/plan"
	"github.com/bridle/bridle/internal/control/settings"
)

// SetPreset switches the preset, at once and also for later resumes. A lower
// one stops the background jobs. Rules, hooks and budgets hold under all, and
// a policy may forbid the higher ones.
//
// Like the session's other settings, it fails with [ErrBlocked] if a hook objects.
func (s *Session) SetPreset(ctx context.Context, name string) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return s.inner.Changer.SetPreset(ctx, name) })
}

// Allow adds an allow rule for the rest of the session, and with save to the
// user's own recipe too. It lifts no deny or ask rule, no hook and no ceiling.
// To save needs a host with [Options.Discover].
func (s *Session) Allow(ctx context.Context, text string, save bool) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return s.inner.Changer.Allow(ctx, text, save) })
}

// SetModel switches to another model on the same server, from the next step on.
// The recipe's window and price stay as they are.
func (s *Session) SetModel(ctx context.Context, name string) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return settings.SetModel(ctx, s.inner.Parts, name) })
}

// SetGoal gives the session a lasting objective, or with no text clears it. From
// the next turn on, an answer ends no turn until the model has reported the goal
// met or blocked; a budget or a cancel still does.
func (s *Session) SetGoal(ctx context.Context, text string) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return goal.Set(ctx, s.inner.Parts, text) })
}

// SetPlanning turns plan mode on or off, at once. While it is on, the gate lets
// nothing be written, by sub-agents either, and the model is to submit a plan.
// It ends when a person accepts that through the [Asker].
func (s *Session) SetPlanning(ctx context.Context, on bool) error {
	return s.inner.Do(ctx, func(ctx context.Context) error { return plan.Set(ctx, s.inner.Parts, on) })
}

// RecordFeedback journals a person's remark on the session, for good. It has at
// most 64 KiB. The model never sees it.
func (s *Session) RecordFeedback(ctx context.Context, text string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return settings.RecordFeedback(s.inner.Parts, text)
}
