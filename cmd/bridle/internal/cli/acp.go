package cli

import (
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/acp"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/journal"
)

func (a *app) acpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "acp",
		Short: "Serve an editor over the Agent Client Protocol",
		Long: `Speak the Agent Client Protocol on standard input and output. An editor starts
this command, and names each session's folder. Logs go to standard error.`,
		Args: takes(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serveEditor(cmd.Context()) },
	}
}

func (a *app) serveEditor(ctx context.Context) error {
	if render.IsTerminal(a.stdin) {
		a.stderr.note(`waiting for an editor's messages; give "bridle acp" to your editor as an agent's command`)
	}
	surviveBrokenPipe()
	opts := a.hostOptions()
	opts.Standing = true
	// Not a.stdout, which would count a write to an editor that has left as a failure.
	return acp.Serve(ctx, a.stdin, os.Stdout, acp.Options{
		Host:     opts,
		Sessions: a.storedSessions,
		Log:      slog.New(slog.NewTextHandler(a.stderr, nil)),
	})
}

func (a *app) storedSessions(ctx context.Context) ([]journal.Session, error) {
	j, err := a.openArchive(ctx)
	if err != nil {
		return nil, err
	}
	defer j.Close()
	return j.Sessions(ctx, journal.Filter{})
}
