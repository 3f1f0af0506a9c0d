package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/confine/checkpoint"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
)

// ErrNothing says that there is no turn to undo, or no undo to redo.
var ErrNothing = errors.New("there is nothing to take back")

// History shows and takes back what a session has done. Undo and Redo need the
// session to themselves: no turn may be running.
type History struct {
	State *fold.State
	// Log may be nil if only Diff is used, and Checkpoints where there is no workspace.
	Log         *journal.Log
	Checkpoints *checkpoint.Session

	// watcher is nil for a session that has no agent loaded. Then hidden says which
	// files the model may not read.
	watcher *Watcher
	hidden  func(name string) bool
}

// History returns that of the watcher's session.
func (w *Watcher) History() History {
	return History{State: w.State, Log: w.Log, Checkpoints: w.Checkpoints, watcher: w}
}

// latest returns the last so many turns. Zero means one.
func (h History) latest(turns int) ([]fold.Prompt, error) {
	all := h.State.Prompts()
	switch {
	case turns < 0:
		return nil, fmt.Errorf("%d is not a number of turns", turns)
	case turns > len(all) && len(all) > 0:
		return nil, mark.As(fmt.Errorf("only %s can be taken back", count(len(all), "turn")), ErrNothing)
	}
	return all[max(len(all)-max(turns, 1), 0):], nil
}

func (h History) stored() bool { return h.Checkpoints != nil && h.Checkpoints.Stored() }

func changesFiles(p fold.Prompt) bool { return p.Changes > 0 }

// Diff returns what the last so many turns have changed, or for 0 the whole session.
func (h History) Diff(ctx context.Context, turns int) (files []event.ChangedFile, err error) {
	prompts, from := h.State.Prompts(), 0
	if turns != 0 {
		prompts, err = h.latest(turns)
	}
	if turns != 0 && len(prompts) > 0 {
		from = prompts[0].Turn
	}
	if err == nil {
		err = h.checkRecorded(ctx, prompts)
	}
	switch {
	case err != nil, !h.stored():
	case h.watcher == nil:
		files, err = h.Checkpoints.Diff(ctx, from, h.hidden)
	default:
		files, err = h.watcher.diff(ctx, from)
	}
	if errors.Is(err, checkpoint.ErrMissing) {
		err = fmt.Errorf("the session's changes cannot be shown, since %w. Its log shows what each call did", err)
	}
	return files, err
}

// checkRecorded fails with [checkpoint.ErrMissing] if one of some turns changed files, and this machine has no record of that.
func (h History) checkRecorded(ctx context.Context, prompts []fold.Prompt) error {
	var turns []int
	for _, p := range prompts {
		if changesFiles(p) {
			turns = append(turns, p.Turn)
		}
	}
	switch {
	case turns == nil:
		return nil
	case !h.stored():
		return checkpoint.ErrMissing
	}
	return h.Checkpoints.CheckRecorded(ctx, turns)
}

// diff hides what the rules hide now. A tenant does not own the files, and is shown only what the hooks let through.
func (w *Watcher) diff(ctx context.Context, from int) ([]event.ChangedFile, error) {
	rules := w.Rules()
	files, err := w.Checkpoints.Diff(ctx, from, func(name string) bool { return hides(rules, name) })
	for i := 0; i < len(files) && w.State.Start().Tenant != ""; i++ {
		files[i].Diff = screen(ctx, w.Hooks, files[i].Diff)
	}
	return files, cmp.Or(err, context.Cause(ctx))
}

// UndoOptions say what to take back. Package host describes them.
type UndoOptions struct {
	Turns           int
	Unclear, DryRun bool
}

// Undo takes back the latest turns: their files first, and then their part of the conversation.
func (h History) Undo(ctx context.Context, o UndoOptions) (undo event.TurnUndo, _ error) {
	prompts, err := h.latest(o.Turns)
	if err != nil {
		return undo, err
	}
	ask := checkpoint.Undo{Turn: h.State.StandingTurn(), Unclear: o.Unclear, DryRun: o.DryRun, Known: map[int]int{}}
	// A yes after an undo that left unclear changes is a yes to those.
	if last, ok := h.State.Undone(); ok && o.Unclear && o.Turns == 0 && len(last.Unclear) > 0 {
		prompts, ask.Completes = nil, last.Checkpoint
		if len(last.Turns) > 0 {
			ask.Turn = last.Turns[0]
		}
	} else if len(prompts) == 0 && ask.Turn != 0 {
		return undo, mark.As(fmt.Errorf("undo goes back at most %d turns", surface.MaxUndo), ErrNothing)
	}
	for _, p := range prompts {
		undo.Turns, ask.Turn, ask.Known[p.Turn] = append(undo.Turns, p.Turn), prompts[0].Turn, p.Changes
	}
	var done checkpoint.Undone
	if h.stored() {
		err = h.settle(ctx)
		if err == nil {
			done, err = h.Checkpoints.Undo(ctx, ask)
		}
	} else if slices.ContainsFunc(prompts, changesFiles) {
		err = checkpoint.ErrMissing
	}
	undo.Restoration = h.restoration(done)
	switch {
	case errors.Is(err, checkpoint.ErrMissing):
		return event.TurnUndo{}, fmt.Errorf("nothing was undone, since %w. To go back in the conversation alone, use bridle sessions fork", err)
	case err != nil:
		return event.TurnUndo{}, err
	case len(prompts) == 0 && done.Step == 0 && len(done.Changes) == 0 && len(done.Unclear) == 0:
		return undo, mark.As(errors.New("there is no turn to undo"), ErrNothing)
	case o.DryRun:
		return undo, nil
	}
	return undo, h.Log.Flush(undo)
}

// settle records the changes that belong to no call, so that an undo knows of them.
func (h History) settle(ctx context.Context) error {
	if w := h.watcher; w != nil {
		g := w.NewGate()
		return w.settle(ctx, &g, undoing)
	}
	pending, err := h.Checkpoints.Pending(ctx, "")
	for _, window := range pending {
		err = cmp.Or(err, window.Record(ctx, h.hidden))
	}
	return err
}

// Redo brings back what the latest undo took.
func (h History) Redo(ctx context.Context) (redo event.TurnRedo, _ error) {
	undo, ok := h.State.Undone()
	if !ok {
		return redo, mark.As(errors.New("there is no undo to redo; a new prompt ends that chance"), ErrNothing)
	}
	redo.Turns = undo.Turns
	if undo.Checkpoint != 0 {
		if !h.stored() {
			return event.TurnRedo{}, fmt.Errorf("nothing was redone, since %w", checkpoint.ErrMissing)
		}
		if err := h.settle(ctx); err != nil {
			return event.TurnRedo{}, err
		}
		done, err := h.Checkpoints.Redo(ctx, undo.Checkpoint, undo.Kept)
		if err != nil {
			return event.TurnRedo{}, fmt.Errorf("nothing was redone, since %w", err)
		}
		redo.Restoration = h.restoration(done)
	}
	return redo, h.Log.Flush(redo)
}

// keptName is how events name a folder of replaced files. A tenant reads them, and is told no path of the operator's.
func keptName(state *fold.State, folder string) string {
	if folder != "" && state.Start().Tenant != "" {
		return filepath.Base(folder)
	}
	return folder
}

func (h History) restoration(done checkpoint.Undone) event.Restoration {
	r := event.Restoration{
		Checkpoint: done.Step, Git: done.Git, Kept: keptName(h.State, done.Kept),
		Left: done.Left[:min(len(done.Left), maxListed)], Unclear: done.Unclear[:min(len(done.Unclear), maxListed)],
	}
	for _, item := range checkpoint.Items(done.Changes) {
		switch {
		case item.Internal():
		case len(r.Files) < maxListed:
			f := item.File()
			r.Files = append(r.Files, event.ChangedFile{Path: f.Path, Kind: f.Kind, From: f.From})
		default:
			r.More++
		}
	}
	return r
}
