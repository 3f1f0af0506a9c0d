package runcmd

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/setupcmd"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/cmd/bridle/internal/tui"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
)

// WithTerminal makes the root command, with no arguments, open the terminal.
func WithTerminal(shared *app.App, root *cobra.Command) {
	a := commands{shared}
	var resume string
	root.RunE = func(cmd *cobra.Command, _ []string) error { return a.terminal(cmd.Context(), resume) }
	a.ResumeFlag(root, &resume)
}

func (a commands) terminal(ctx context.Context, resume string) error {
	if !render.IsTerminal(a.Stdin) || !a.Stdout.Terminal || os.Getenv("TERM") == "dumb" {
		return exit.Usagef("with no command, bridle needs a terminal; in a pipe or a script, use: bridle run PROMPT\n" + `see "bridle --help"`)
	}
	s, err := a.FindSite()
	if err == nil && resume != "" {
		// A session in which somebody only typed /help is not the last.
		resume, err = a.ResumeID(ctx, resume, func(s journal.Session) bool { return s.Title == "" || s.Foreign() })
	}
	if err != nil {
		return err
	}
	opts := a.HostOptions()
	opts.Resume = resume
	opts.Untrusted, err = setupcmd.AskForTrust(ctx, a.App, s, opts)
	if err != nil {
		return err
	}
	// Elsewhere a second signal ends the process at once, which here must wait
	// until the terminal is restored.
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
	signal.Reset(endings...)
	ctx, stop := signal.NotifyContext(ctx, endings...)
	defer stop()
	session, err := tui.Run(ctx, tui.Options{
		In: a.Stdin, Out: os.Stdout, Color: a.Stdout.Color,
		Workspace: s.Workspace, Host: opts, Resume: resume, History: a.earlierPrompts, OnRestored: stop,
	})
	if session != "" {
		a.Stderr.Note("to go on: bridle --resume %s", session)
	}
	if errors.Is(err, context.Canceled) {
		return exit.ErrInterrupted
	}
	return err
}

// earlierPrompts returns those of the workspace's latest sessions, the oldest
// first. They are as the hooks left them, so no other file need hold a secret.
func (a commands) earlierPrompts(ctx context.Context) (prompts []string) {
	const mostSessions, mostEvents = 20, 5000
	j, err := a.OpenArchive(ctx)
	if err != nil {
		return nil
	}
	defer j.Close()
	// A journal that cannot be read only makes the history shorter.
	sessions, _ := j.Sessions(ctx, journal.Filter{Workspace: j.Workspace, Limit: mostSessions})
	var events int64
	for _, s := range sessions {
		if events+s.Events > mostEvents {
			continue
		}
		events += s.Events
		var own []string
		_ = j.Read(ctx, s.ID, func(e event.Event) error {
			if prompt, ok := e.Data.(event.UserMessage); ok {
				own = append(own, prompt.Text)
			}
			return nil
		})
		prompts = slices.Concat(own, prompts)
	}
	return prompts
}
