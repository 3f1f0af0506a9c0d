package runner

import (
	"context"
	"fmt"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// history shows or takes back what the session has done.
func (h *holder) history(ctx context.Context, t *turn, asked store.History) (reply store.Reply) {
	if asked.Action.Waits() && t != nil {
		return store.Reply{Refusal: store.Untimely, Text: "a turn is running; cancel it or wait for its end, and send this again"}
	}
	var err error
	options := host.UndoOptions{Turns: asked.Turns, Unclear: asked.Unclear, DryRun: asked.DryRun}
	switch asked.Action {
	case store.ShowDiff:
		var files []event.ChangedFile
		files, err = h.session.Diff(ctx, asked.Turns)
		reply.Diff = boundDiff(files)
	case store.ListPrompts:
		reply.Prompts = h.session.Prompts()
	case store.Undo:
		reply.Undo, err = h.session.Undo(ctx, options)
	case store.Rewind:
		reply.Undo, err = h.session.Rewind(ctx, asked.Turn, options)
	case store.Redo:
		reply.Redo, err = h.session.Redo(ctx)
	default:
		err = fmt.Errorf("the worker is too old to know %q; tell the operator", asked.Action)
	}
	if err != nil {
		return replyTo(host.CommandResult{}, err)
	}
	return reply
}

// boundDiff keeps a diff small enough for a row. It never cuts a file's diff in two.
func boundDiff(files []event.ChangedFile) store.Diff {
	const maxFiles, maxText = 5000, 4 << 20
	diff := store.Diff{Files: files[:min(len(files), maxFiles)], Truncated: len(files) > maxFiles}
	room := maxText
	for i, f := range diff.Files {
		if len(f.Diff) <= room {
			room -= len(f.Diff)
		} else {
			diff.Files[i].Diff, diff.Truncated = "", true
		}
	}
	return diff
}
