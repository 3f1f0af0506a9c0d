package changes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/loop/feature"
)

func commands(w *Watcher) []feature.Command {
	return []feature.Command{
		{Name: "diff", Usage: "[TURNS]", Description: "Show what the session, or its last turns, changed", Safe: true, Run: w.diffCommand},
		{Name: "undo", Usage: "[TURNS] [--yes]", Description: "Take back the last turn: its files and its messages", Safe: true, Waits: true, Run: w.undoCommand},
		{Name: "redo", Description: "Bring back what /undo took", Safe: true, Waits: true, Run: w.redoCommand},
		{Name: "rewind", Usage: "[TURN] [--yes]", Description: "List the prompts, or go back to before one", Safe: true, Waits: true, Run: w.rewindCommand},
	}
}

// parse reads a number, which is 0 if there is none, and the flags.
func parse(args, usage string) (o UndoOptions, _ error) {
	for word := range strings.FieldsSeq(args) {
		n, err := strconv.Atoi(word)
		switch {
		case word == "--yes" || word == "-y":
			o.Unclear = true
		case word == "--dry-run":
			o.DryRun = true
		case err == nil && n > 0 && o.Turns == 0:
			o.Turns = n
		default:
			return o, fmt.Errorf("%.40q is not understood; type %s", word, usage)
		}
	}
	return o, nil
}

func (w *Watcher) diffCommand(ctx context.Context, args string) (feature.Reply, error) {
	const longest = 1 << 20
	o, err := parse(args, "/diff, or /diff and a number of turns")
	if err != nil {
		return feature.Reply{}, err
	}
	files, err := w.History().Diff(ctx, o.Turns)
	if len(files) == 0 {
		return feature.Reply{Text: "No file has been changed."}, err
	}
	return feature.Reply{Text: strings.TrimSuffix(clipLines(Patch(files), longest), "\n"), Diff: true}, err
}

func (w *Watcher) undoCommand(ctx context.Context, args string) (feature.Reply, error) {
	o, err := parse(args, "/undo, perhaps with a number of turns, --yes or --dry-run")
	if err != nil {
		return feature.Reply{}, err
	}
	return w.undo(ctx, o)
}

func (w *Watcher) undo(ctx context.Context, o UndoOptions) (reply feature.Reply, _ error) {
	prompts := w.State.Prompts()
	undo, err := w.History().Undo(ctx, o)
	if n := len(undo.Turns); n > 0 && !o.DryRun {
		reply.Draft = prompts[len(prompts)-n].Text
	}
	reply.Text = Undone(undo, o.DryRun, func(command string) string { return "/" + command })
	return reply, err
}

func (w *Watcher) redoCommand(ctx context.Context, args string) (feature.Reply, error) {
	if args != "" {
		return feature.Reply{}, errors.New("/redo takes no arguments")
	}
	redo, err := w.History().Redo(ctx)
	return feature.Reply{Text: Redone(redo)}, err
}

func (w *Watcher) rewindCommand(ctx context.Context, args string) (feature.Reply, error) {
	o, err := parse(args, "/rewind, or /rewind and a turn's number")
	if err != nil {
		return feature.Reply{}, err
	}
	prompts := w.State.Prompts()
	switch {
	case len(prompts) == 0:
		return feature.Reply{}, mark.As(errors.New("there is no prompt to go back to"), ErrNothing)
	case o.Turns == 0:
		return feature.Reply{Text: Prompts(prompts) + "\nType /rewind and a number, to go back to before that prompt."}, nil
	}
	o.Turns, err = w.History().TurnsFrom(o.Turns)
	if err != nil {
		return feature.Reply{}, err
	}
	return w.undo(ctx, o)
}

// TurnsFrom returns how many turns an undo must take to go back to before the one with a number.
func (h History) TurnsFrom(turn int) (int, error) {
	prompts := h.State.Prompts()
	i := slices.IndexFunc(prompts, func(p fold.Prompt) bool { return p.Turn == turn })
	if i < 0 {
		return 0, mark.As(fmt.Errorf("there is no turn %d to go back to; rewind with no number lists them", turn), ErrNothing)
	}
	return len(prompts) - i, nil
}
