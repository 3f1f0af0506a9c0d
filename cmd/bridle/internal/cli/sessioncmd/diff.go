package sessioncmd

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/control/changes"
)

func (a commands) diffCommand() *cobra.Command {
	var turns int
	cmd := &cobra.Command{
		Use:   "diff ID",
		Short: "Show what a session has changed in the workspace",
		Long: `Show what a session has changed in the workspace, whichever program changed it, as
a patch. It leaves out what was put back or undone, and only names a file that the
model may not read. The session may be open elsewhere.`,
		Example: "  bridle diff last --turns 1",
	}
	a.onSessionAndNumber(cmd, "", func(ctx context.Context, s target) error {
		return s.withHistory(ctx, reading, func(history changes.History) error { return a.diff(ctx, history, turns) })
	})
	cmd.Flags().Func("turns", "show only the last `N` turns", func(text string) (err error) {
		turns, err = parseCount(text)
		return err
	})
	a.JSONFlag(cmd, "one JSON object for each file")
	return cmd
}

// diff prints the bytes of the patch, and no others. Only for a terminal does it
// spell out control characters.
func (a commands) diff(ctx context.Context, history changes.History, turns int) error {
	files, err := history.Diff(ctx, turns)
	switch {
	case err != nil:
	case a.JSON:
		err = render.PrintEach(a.Stdout, files)
	case len(files) == 0:
		a.Stderr.Note("no file has been changed")
	case !a.Stdout.Terminal:
		_, err = io.WriteString(a.Stdout, changes.Patch(files))
	default:
		for _, line := range render.ReadDiff(changes.Patch(files)) {
			a.Stdout.Line(line.Kind.Tone(), "%s", strings.ReplaceAll(line.Text, "\t", "    "))
		}
	}
	return err
}
