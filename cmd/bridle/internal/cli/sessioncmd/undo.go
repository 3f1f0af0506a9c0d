package sessioncmd

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/control/changes"
	"github.com/bridle/bridle/internal/text/clip"
)

func (a commands) undoCommand() *cobra.Command {
	var o changes.UndoOptions
	cmd := &cobra.Command{
		Use:   "undo ID [TURNS]",
		Short: "Take back a session's last turn: its files and its messages",
		Long: `Take back a session's last turn, or several: the files that it changed, whichever
program changed them, and its part of the conversation. Your own later edits stay,
and whatever is replaced is kept. The status is 5 if a change was left.`,
		Example: "  bridle undo last\n  bridle undo last 3 --dry-run",
	}
	a.onSessionAndNumber(cmd, "a number of turns", func(ctx context.Context, t target) error {
		o.Turns = t.number
		return t.withHistory(ctx, holding, func(history changes.History) error { return a.undo(ctx, t, history, o) })
	})
	a.undoFlags(cmd, &o)
	a.JSONFlag(cmd, "what was done as one JSON object")
	return cmd
}

func (a commands) rewindCommand() *cobra.Command {
	var o changes.UndoOptions
	cmd := &cobra.Command{
		Use:   "rewind ID [TURN]",
		Short: "List a session's prompts, or go back to before one",
		Long: `Go back to before a prompt, by taking back its turn and all later ones as
"bridle undo" does. With no TURN, list the prompts with their numbers.`,
	}
	a.onSessionAndNumber(cmd, "a turn's number", func(ctx context.Context, t target) error {
		if t.number == 0 {
			return t.withHistory(ctx, reading, func(history changes.History) error { return a.listPrompts(t, history) })
		}
		return t.withHistory(ctx, holding, func(history changes.History) (err error) {
			o.Turns, err = history.TurnsFrom(t.number)
			if err != nil {
				return err
			}
			return a.undo(ctx, t, history, o)
		})
	})
	a.undoFlags(cmd, &o)
	a.JSONFlag(cmd, "what was done as one JSON object, or one for each prompt")
	return cmd
}

func (a commands) redoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redo ID",
		Short: "Bring back what the last undo took",
		Long:  "Bring back what a session's last undo or rewind took, unless a prompt has come since.",
	}
	a.onSessionAndNumber(cmd, "", func(ctx context.Context, t target) error {
		return t.withHistory(ctx, holding, func(history changes.History) error {
			redo, err := history.Redo(ctx)
			if err != nil {
				return err
			}
			return report(a.App, redo, changes.Redone(redo), complete(redo.Restoration))
		})
	})
	a.JSONFlag(cmd, "what was done as one JSON object")
	return cmd
}

func (commands) undoFlags(cmd *cobra.Command, o *changes.UndoOptions) {
	cmd.Flags().BoolVarP(&o.Unclear, "yes", "y", false, "also take back changes that may be yours: those seen beside a job, or after a crash")
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "list what would be taken back, and change no file")
}

func (a commands) undo(ctx context.Context, t target, history changes.History, o changes.UndoOptions) error {
	undo, err := history.Undo(ctx, o)
	if err != nil {
		return err
	}
	return report(a.App, undo, changes.Undone(undo, o.DryRun, t.spell), o.DryRun || complete(undo.Restoration))
}

func complete(r event.Restoration) bool { return len(r.Left) == 0 && len(r.Unclear) == 0 }

// report prints what an undo or a redo did, and fails if that was not all.
func report[T event.Data](a *app.App, done T, words string, complete bool) error {
	if !a.JSON {
		a.Stdout.Text(words)
	} else if err := render.JSON(a.Stdout, done); err != nil {
		return err
	}
	if !complete {
		return exit.With(exit.Unfinished, exit.ErrReported)
	}
	return nil
}

func (a commands) listPrompts(t target, history changes.History) error {
	var prompts []host.Prompt
	for _, p := range history.State.Prompts() {
		prompts = append(prompts, host.Prompt{Turn: p.Turn, Text: p.Text})
	}
	err := app.PrintList(a.App, prompts, "there is no prompt to go back to", render.Headings("TURN", "PROMPT"), func(p host.Prompt) []render.Cell {
		return []render.Cell{render.Active.Of(strconv.Itoa(p.Turn)), render.Plain.Of(clip.Chars(strings.Join(strings.Fields(p.Text), " "), 100))}
	})
	if len(prompts) > 0 && !a.JSON {
		a.Stderr.Note(`"%s TURN" goes back to before that prompt`, t.spell("rewind"))
	}
	return err
}
