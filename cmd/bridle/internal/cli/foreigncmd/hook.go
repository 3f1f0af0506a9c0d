// Package foreigncmd has the commands that govern other agents: "bridle hook" and
// "bridle mcp serve".
package foreigncmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/foreign"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/sandbox"
)

const (
	hookName = "hook"
	// hookBlocks is the one status at which other agents block.
	hookBlocks  = 2
	hookTimeout = 25 * time.Second
	maxEvent    = 64 << 20
)

// Hook is "bridle hook": one event on its way to an answer.
type Hook struct {
	*app.App

	name     string
	timeout  time.Duration
	settings bool

	input  func() ([]byte, error)
	answer foreign.Answer
}

// Command returns the command. However it ends, call [Hook.Answer].
func (h *Hook) Command() *cobra.Command {
	h.input = sync.OnceValues(h.readEvent)
	cmd := &cobra.Command{
		Use:   hookName + " --as claude-code|codex",
		Short: "Judge one hook event of another agent, from standard input",
		Long: `Apply the deny and ask rules and the hooks to one event of Claude Code or Codex,
and journal the decision. The answer is never "allow". A refusal, and any failure
of this command, has status 2, which blocks.`,
		Example: `  bridle hook --as claude-code --print-settings    the lines that install it
  bridle check --as claude-code                    what cannot be enforced there`,
		Args:              app.Takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return h.runHook(cmd.Context()) },
	}
	cmd.Flags().StringVar(&h.name, "as", "", "the `AGENT`: claude-code or codex")
	cmd.Flags().BoolVar(&h.settings, "print-settings", false, "print the agent's settings that install this command, with these flags")
	cmd.Flags().DurationVar(&h.timeout, "timeout", hookTimeout, "block if there is no answer after this `TIME`")
	app.CompleteWith(cmd, "as", foreign.Names()...)
	return cmd
}

func (h *Hook) runHook(ctx context.Context) error {
	as, err := foreign.Named(h.name)
	switch {
	case err != nil:
		return err
	case h.timeout <= 0:
		return errors.New("--timeout takes a time above zero, such as 25s")
	case h.settings:
		return h.printSettings(as)
	}
	// The process is too short-lived to gain from collecting a small heap.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)
	ctx, cancel := context.WithTimeoutCause(ctx, h.timeout, fmt.Errorf("there was no answer within %s", h.timeout))
	defer cancel()
	h.answer, err = app.UnlessCancelled(ctx, func() (_ foreign.Answer, err error) {
		defer faultInto(&err)
		return h.judgeEvent(ctx, as)
	})
	return err
}

func (h *Hook) readEvent() ([]byte, error) {
	if info, err := h.Stdin.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		return nil, errors.New("there is no event on standard input; --print-settings shows how to have an agent run this command")
	}
	input, err := io.ReadAll(io.LimitReader(h.Stdin, maxEvent+1))
	if len(input) > maxEvent {
		err = fmt.Errorf("the event is over %d MiB", maxEvent>>20)
	}
	return input, err
}

func (h *Hook) judgeEvent(ctx context.Context, as *foreign.Agent) (none foreign.Answer, err error) {
	input, err := h.input()
	if err != nil {
		return none, err
	}
	e, err := foreign.Parse(input)
	if e == nil {
		return none, err
	}
	h.Dir = e.Cwd
	s, err := h.FindSite()
	if err != nil {
		return none, err
	}
	// The guests load while the journal opens.
	load := sync.OnceValues(func() (_ *agent.Agent, err error) {
		defer faultInto(&err)
		r, err := h.LoadRules(s)
		if err != nil {
			return nil, err
		}
		if r.Untrusted != nil && !h.Untrusted {
			return nil, r.Untrusted
		}
		// Standard error is the agent's reason, so nothing is said of compiling. The
		// engine ends with the process.
		return foreign.Load(ctx, r, guest.Loader{Engine: s.NewEngine(sandbox.Options{Brief: true})}, s.Own)
	})
	go load() //nolint:errcheck // Judge gets the error
	store, err := h.OpenJournal(ctx, s)
	if err != nil {
		return none, err
	}
	defer store.Leave() //nolint:errcheck // the session was synced before
	return as.Judge(ctx, e, load, s.Workspace, store)
}

// faultInto, when deferred, makes an error of a panic.
func faultInto(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("a fault in Bridle: %v", p)
	}
}

// Answer ends the hook command, however it went: any status but
// hookBlocks would let the agent go on.
func (h *Hook) Answer(ctx context.Context, err error) int {
	answer := h.answer
	if err != nil && h.settings {
		h.Stderr.Complain(err)
		return int(exit.Usage)
	}
	if err != nil {
		// After a bad flag the event is still unread, and it may be a Stop.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		input, _ := app.UnlessCancelled(ctx, h.input)
		as, _ := foreign.Named(h.name)
		answer = foreign.Failure(as, input, err)
	}
	if answer.Output != nil {
		fmt.Fprintf(h.Stdout, "%s\n", answer.Output)
	}
	if err := h.Stdout.Err(); err != nil && answer.Block == "" {
		answer.Block = "Blocked, because Bridle could not write its answer: " + err.Error()
	}
	if answer.Block == "" {
		return 0
	}
	h.Stderr.Text(answer.Block)
	return hookBlocks
}

// printSettings names this program and each file in full, since the agent runs
// the command from other folders.
func (h *Hook) printSettings(as *foreign.Agent) error {
	s, err := h.FindSite()
	if err != nil {
		return err
	}
	if _, err := h.LoadRules(s); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := []string{self, hookName, "--as", as.Name}
	file := func(flag, name string) {
		if _, err := os.Stat(name); err == nil {
			if whole, err := filepath.Abs(name); err == nil {
				name = whole
			}
		}
		command = append(command, flag, name)
	}
	if h.Recipe != "" {
		file("--recipe", h.Recipe)
	}
	for _, policy := range h.Policies {
		file("--policy", policy)
	}
	for _, rule := range h.Overrides.Deny {
		command = append(command, "--deny", rule)
	}
	if h.Untrusted {
		command = append(command, "--untrusted")
	}
	if h.timeout != hookTimeout {
		command = append(command, "--timeout", h.timeout.String())
	}
	settings, err := as.Install(command, h.timeout)
	if err != nil {
		return err
	}
	if _, err := h.Stdout.Write(settings); err != nil {
		return err
	}
	h.Stderr.Note(`merge this into %s; "bridle check --as %s" lists what cannot be enforced there`, as.Settings, as.Name)
	return nil
}
