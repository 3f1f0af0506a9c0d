package runcmd

import (
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/acp"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/journal"
)

func (a commands) acpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "acp",
		Short: "Serve an editor over the Agent Client Protocol",
		Long: `Speak the Agent Client Protocol on standard input and output. An editor starts
this command, and names each session's folder. Logs go to standard error.`,
		Args: app.Takes(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serveEditor(cmd.Context()) },
	}
}

func (a commands) serveEditor(ctx context.Context) error {
	if render.IsTerminal(a.Stdin) {
		a.Stderr.Note(`waiting for an editor's messages; give "bridle acp" to your editor as an agent's command`)
	}
	app.SurviveBrokenPipe()
	opts := a.HostOptions()
	opts.Standing = true
	// Not a.stdout, which would count a write to an editor that has left as a failure.
	return acp.Serve(ctx, a.Stdin, os.Stdout, acp.Options{
		Host:     opts,
		Sessions: a.storedSessions,
		Log:      slog.New(slog.NewTextHandler(a.Stderr, nil)),
	})
}

func (a commands) storedSessions(ctx context.Context) ([]journal.Session, error) {
	j, err := a.OpenArchive(ctx)
	if err != nil {
		return nil, err
	}
	defer j.Close()
	return j.Sessions(ctx, journal.Filter{})
}
