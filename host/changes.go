package host

import (
	"context"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/control/changes"
	"github.com/bridle/bridle/internal/journal/fold"
)

// Diff returns what the last so many turns have changed in the workspace, or for 0 what
// the whole session has, with its sub-agents. It leaves out what has been undone or put
// back. A file that somebody else changed in between comes once for each stretch.
// In a tenant's session, the diffs have met the pre_context hooks.
func (s *Session) Diff(ctx context.Context, turns int) (files []event.ChangedFile, err error) {
	err = s.inner.Do(ctx, func(ctx context.Context) error {
		files, err = s.inner.Changes.History().Diff(ctx, turns)
		return err
	})
	return files, err
}

// UndoOptions say what [Session.Undo] takes back.
type UndoOptions struct {
	// Turns is how many, from the latest. Zero means one. But with Unclear, directly after
	// an undo that left unclear changes, zero means just those.
	Turns int
	// Unclear includes the changes that the person may have made: those seen only beside
	// a job or an MCP server, or after a crash.
	Unclear bool
	// DryRun only says what would be done.
	DryRun bool
}

// Undo takes back the latest turns. It restores the files that they changed, merging
// around later edits, and the model then sees what it saw before their prompts. A file
// that cannot be merged is left and named, and whatever is replaced is kept. The journal
// keeps all, and no budget is refunded.
//
// Like Run, it waits for the running turn to end. With no such turn, it fails with [ErrNothingToUndo].
func (s *Session) Undo(ctx context.Context, o UndoOptions) (undo event.TurnUndo, err error) {
	err = s.inner.Alone(ctx, func(ctx context.Context) error {
		undo, err = s.inner.Changes.History().Undo(ctx, changes.UndoOptions(o))
		return err
	})
	return undo, err
}

// Rewind is [Session.Undo] of the turn with a number and all after it. It ignores o.Turns.
func (s *Session) Rewind(ctx context.Context, turn int, o UndoOptions) (undo event.TurnUndo, err error) {
	err = s.inner.Alone(ctx, func(ctx context.Context) error {
		history := s.inner.Changes.History()
		o.Turns, err = history.TurnsFrom(turn)
		if err == nil {
			undo, err = history.Undo(ctx, changes.UndoOptions(o))
		}
		return err
	})
	return undo, err
}

// Redo brings back what the latest undo took, unless a prompt has come since. Then it
// fails with [ErrNothingToUndo].
func (s *Session) Redo(ctx context.Context) (redo event.TurnRedo, err error) {
	err = s.inner.Alone(ctx, func(ctx context.Context) error {
		redo, err = s.inner.Changes.History().Redo(ctx)
		return err
	})
	return redo, err
}

// Prompt is a turn to which [Session.Rewind] can go back.
type Prompt struct {
	Turn int    `json:"turn"`
	Text string `json:"text"`
}

// Prompts returns the latest 100 that have not been undone, the oldest first.
func (s *Session) Prompts() []Prompt {
	return convert(s.inner.State.Prompts(), func(p fold.Prompt) Prompt { return Prompt{p.Turn, p.Text} })
}
