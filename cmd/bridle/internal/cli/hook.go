package cli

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

// hookRun is one event on its way to an answer.
type hookRun struct {
	name     string
	timeout  time.Duration
	settings bool

	input  func() ([]byte, error)
	answer foreign.Answer
}

func (a *app) hookCommand() *cobra.Command {
	h := &a.hook
	h.input = sync.OnceValues(a.readEvent)
	cmd := &cobra.Command{
		Use:   hookName + " --as claude-code|codex",
		Short: "Judge one hook event of another agent, from standard input",
		Long: `Apply the deny and ask rules and the hooks to one event of Claude Code or Codex,
and journal the decision. The answer is never "allow". A refusal, and any failure
of this command, has status 2, which blocks.`,
		Example: `  bridle hook --as claude-code --print-settings    the lines that install it
  bridle check --as claude-code                    what cannot be enforced there`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.runHook(cmd.Context()) },
	}
	cmd.Flags().StringVar(&h.name, "as", "", "the `AGENT`: claude-code or codex")
	cmd.Flags().BoolVar(&h.settings, "print-settings", false, "print the agent's settings that install this command, with these flags")
	cmd.Flags().DurationVar(&h.timeout, "timeout", hookTimeout, "block if there is no answer after this `TIME`")
	completeWith(cmd, "as", foreign.Names()...)
	return cmd
}

func (a *app) runHook(ctx context.Context) error {
	as, err := foreign.Named(a.hook.name)
	switch {
	case err != nil:
		return err
	case a.hook.timeout <= 0:
		return errors.New("--timeout takes a time above zero, such as 25s")
	case a.hook.settings:
		return a.printSettings(as)
	}
	// The process is too short-lived to gain from collecting a small heap.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)
	ctx, cancel := context.WithTimeoutCause(ctx, a.hook.timeout, fmt.Errorf("there was no answer within %s", a.hook.timeout))
	defer cancel()
	a.hook.answer, err = unlessCancelled(ctx, func() (_ foreign.Answer, err error) {
		defer faultInto(&err)
		return a.judgeEvent(ctx, as)
	})
	return err
}

func (a *app) readEvent() ([]byte, error) {
	if info, err := a.stdin.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		return nil, errors.New("there is no event on standard input; --print-settings shows how to have an agent run this command")
	}
	input, err := io.ReadAll(io.LimitReader(a.stdin, maxEvent+1))
	if len(input) > maxEvent {
		err = fmt.Errorf("the event is over %d MiB", maxEvent>>20)
	}
	return input, err
}

func (a *app) judgeEvent(ctx context.Context, as *foreign.Agent) (none foreign.Answer, err error) {
	input, err := a.hook.input()
	if err != nil {
		return none, err
	}
	e, err := foreign.Parse(input)
	if e == nil {
		return none, err
	}
	a.dir = e.Cwd
	s, err := a.site()
	if err != nil {
		return none, err
	}
	// The guests load while the journal opens.
	load := sync.OnceValues(func() (_ *agent.Agent, err error) {
		defer faultInto(&err)
		r, err := a.loadRules(s)
		if err != nil {
			return nil, err
		}
		if r.Untrusted != nil && !a.untrusted {
			return nil, r.Untrusted
		}
		// Standard error is the agent's reason, so nothing is said of compiling. The
		// engine ends with the process.
		return foreign.Load(ctx, r, guest.Loader{Engine: s.engine(sandbox.Options{Brief: true})}, s.own)
	})
	go load() //nolint:errcheck // Judge gets the error
	store, err := a.openJournal(ctx, s)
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

// answerHook ends the hook command, however it went: any status but
// hookBlocks would let the agent go on.
func (a *app) answerHook(ctx context.Context, err error) int {
	answer := a.hook.answer
	if err != nil && a.hook.settings {
		a.stderr.complain(err)
		return int(exit.Usage)
	}
	if err != nil {
		// After a bad flag the event is still unread, and it may be a Stop.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		input, _ := unlessCancelled(ctx, a.hook.input)
		as, _ := foreign.Named(a.hook.name)
		answer = foreign.Failure(as, input, err)
	}
	if answer.Output != nil {
		fmt.Fprintf(a.stdout, "%s\n", answer.Output)
	}
	if err := a.stdout.failure(); err != nil && answer.Block == "" {
		answer.Block = "Blocked, because Bridle could not write its answer: " + err.Error()
	}
	if answer.Block == "" {
		return 0
	}
	a.stderr.text(answer.Block)
	return hookBlocks
}

// printSettings names this program and each file in full, since the agent runs
// the command from other folders.
func (a *app) printSettings(as *foreign.Agent) error {
	s, err := a.site()
	if err != nil {
		return err
	}
	if _, err := a.loadRules(s); err != nil {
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
	if a.recipe != "" {
		file("--recipe", a.recipe)
	}
	for _, policy := range a.policies {
		file("--policy", policy)
	}
	for _, rule := range a.overrides.Deny {
		command = append(command, "--deny", rule)
	}
	if a.untrusted {
		command = append(command, "--untrusted")
	}
	if a.hook.timeout != hookTimeout {
		command = append(command, "--timeout", a.hook.timeout.String())
	}
	settings, err := as.Install(command, a.hook.timeout)
	if err != nil {
		return err
	}
	if _, err := a.stdout.Write(settings); err != nil {
		return err
	}
	a.stderr.note(`merge this into %s; "bridle check --as %s" lists what cannot be enforced there`, as.Settings, as.Name)
	return nil
}
