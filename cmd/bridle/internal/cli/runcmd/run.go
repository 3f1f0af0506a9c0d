// Package runcmd runs the agent for a person: "bridle run", "bridle acp", and bare
// "bridle", which is the terminal.
package runcmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
)

type commands struct{ *app.App }

// Commands returns the package's commands.
func Commands(shared *app.App) []*cobra.Command {
	a := commands{shared}
	return []*cobra.Command{a.runCommand(), a.acpCommand()}
}

type runFlags struct {
	resume string
	strict bool
}

func (a commands) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Run one turn, with nobody to ask",
		Long: `Run one turn. Piped standard input is added to the prompt. The answer goes to
standard output, and progress to standard error.

Nobody is there to approve a call, so one whose verdict is "ask" does not run,
a command cannot connect to a host that no rule allows, and a change to a file
that needs an approval is put back.

Exit status: 0 done, 1 failed, 2 wrong usage or a bad recipe, 3 prompt blocked,
4 out of budget, 5 unfinished, 130 cancelled.`,
		Example: `  bridle run "fix the failing test"
  git diff | bridle run --preset read-only "review this change"
  bridle run --resume last "now add a test for it"`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.run(cmd.Context(), strings.Join(args, " "), f)
		},
	}
	a.ResumeFlag(cmd, &f.resume)
	a.JSONFlag(cmd, "one JSON object for each event, in place of the answer")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "exit with 5 if a call needed an approval")
	return cmd
}

func (a commands) run(ctx context.Context, prompt string, f runFlags) (err error) {
	if strings.TrimSpace(prompt) == "" && render.IsTerminal(a.Stdin) {
		return errNoPrompt
	}
	hostOpts := a.HostOptions()
	if f.resume != "" {
		hostOpts.Resume, err = a.ResumeID(ctx, f.resume, journal.Session.Foreign)
		if err != nil {
			return err
		}
	}
	h, err := a.OpenHost(ctx, hostOpts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	if err := h.Ready(); err != nil {
		return err
	}
	prompt, err = a.withInput(ctx, prompt)
	if err != nil {
		return err
	}

	app.SurviveBrokenPipe()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p := &progress{stdout: a.Stdout, stderr: a.Stderr, json: a.JSON}
	opts := host.SessionOptions{Dir: ".", OnText: p.text, OnLog: p.log, OnAgentEvent: p.agentEvent, OnEvent: func(e event.Event) {
		p.event(e)
		if a.Stdout.Err() != nil {
			cancel(a.Stdout.Err())
		}
	}}
	opts.Approvers = []host.Approver{p.unanswered.note}
	if !a.JSON {
		opts.OnProgress = p.report
	}
	var session *host.Session
	if f.resume != "" {
		session, err = h.Resume(ctx, hostOpts.Resume, opts)
	} else {
		session, err = h.NewSession(ctx, opts)
	}
	if err != nil {
		return err
	}
	if host.IsCommand(prompt) {
		prompt, err = a.command(ctx, session, prompt)
		if prompt == "" {
			return err
		}
	}
	result, err := session.Run(ctx, prompt)
	closeErr := session.Close()
	if result.Reason == "" {
		return errors.Join(err, closeErr)
	}
	p.answer(result)
	return errors.Join(a.summarize(session.ID(), result, err, p.unanswered.advice(result.Unanswered), f.strict), closeErr)
}

// command runs a slash command, and returns the prompt that follows from it, if any.
func (a commands) command(ctx context.Context, s *host.Session, line string) (string, error) {
	result, err := s.Command(ctx, line)
	switch {
	case errors.Is(err, host.ErrBlocked):
		return "", exit.With(exit.Blocked, err)
	case errors.Is(err, host.ErrUnknownCommand):
		return "", exit.AsUsage(err)
	case result.Prompt != "":
		a.Stderr.Note("%s", result.Text)
	case err == nil && !a.JSON:
		a.Stdout.Text(result.Text)
	}
	return result.Prompt, err
}

// summarize says how a turn ended, and gives that its exit status. Advice is empty
// unless something needed an approval.
func (a commands) summarize(id string, r host.Result, cause error, advice string, strict bool) error {
	status, word := exit.Failed, string(r.Reason)
	switch r.Reason {
	case event.Completed:
		status, word = exit.Done, "done"
	case event.Blocked:
		status = exit.Blocked
	case event.OutOfBudget:
		status, word = exit.OutOfBudget, "out of budget"
	case event.Unfinished:
		status = exit.Unfinished
	case event.Cancelled:
		status = exit.Cancelled
	}
	if advice != "" {
		if strict && status == exit.Done {
			status, word, cause = exit.Unfinished, string(event.Unfinished), errors.New(advice)
		} else {
			a.Stderr.Warn(advice)
		}
	}
	if a.Stdout.Err() != nil {
		status, word, cause = exit.Failed, string(event.Failed), a.Stdout.Err()
	}
	summary := render.Row{Mark: render.MarkDone, Tone: render.Good, Title: word, Text: fmt.Sprintf("· %s · session %s", render.Totals(r), id)}
	if status == exit.Done {
		a.Stderr.Rows(summary)
		return nil
	}
	if !errors.Is(cause, exit.ErrInterrupted) {
		a.Stderr.Complain(cause)
	}
	summary.Mark, summary.Tone = render.MarkFailed, render.Bad
	a.Stderr.Rows(summary)
	return exit.With(status, exit.ErrReported)
}

var errNoPrompt = exit.Usagef(`there is no prompt; give one, as in: bridle run "fix the failing test"`)

// withInput adds piped standard input to a prompt.
func (a commands) withInput(ctx context.Context, prompt string) (string, error) {
	if !render.IsTerminal(a.Stdin) {
		input, err := a.ReadInput(ctx)
		if err != nil {
			return "", err
		}
		prompt += "\n\n" + input
	}
	if strings.TrimSpace(prompt) == "" {
		return "", errNoPrompt
	}
	return strings.Trim(prompt, "\n"), nil
}
