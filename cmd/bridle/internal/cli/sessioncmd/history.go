package sessioncmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/control/changes"
	"github.com/bridle/bridle/internal/journal"
)

// target is the session on which diff, undo, redo or rewind works.
type target struct {
	app.Site
	store *journal.Store
	id    string
	// command is the command's name, and number its second argument, or 0.
	command string
	number  int
}

// onSessionAndNumber is onSession for a command that works on a session's changes. If
// number, which describes it, is not empty, a number may follow the ID.
func (a commands) onSessionAndNumber(cmd *cobra.Command, number string, run func(context.Context, target) error) {
	t := target{command: cmd.Name()}
	a.onSession(cmd, func(ctx context.Context, store *journal.Store, s journal.Session) (err error) {
		t.store, t.id = store, s.ID
		t.Site, err = a.FindSite()
		if err != nil {
			return err
		}
		return run(ctx, t)
	})
	if number == "" {
		return
	}
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) < 2 {
			return app.Takes(app.SessionArgument)(cmd, args)
		}
		t.number, err = parseCount(args[1])
		if err != nil {
			return fmt.Errorf("%q is not %s: %w", args[1], number, err)
		}
		return app.TakesUpTo(2)(cmd, args)
	}
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errors.New("write a whole number, 1 or more")
	}
	return n, nil
}

// access says whether a command only looks at a session, or needs it to itself.
type access bool

const (
	reading access = false
	holding access = true
)

// withHistory calls use with the session's history. No recipe is read.
func (t target) withHistory(ctx context.Context, need access, use func(changes.History) error) error {
	if need == holding && os.Getenv(process.AgentVariable) != "" {
		return fmt.Errorf("an agent's command cannot %s; leave that to the user", t.command)
	}
	stored, err := changes.OpenStored(ctx, t.store, t.Own, t.id, t.Root, bool(need))
	if err == nil {
		err = errors.Join(use(stored.History), stored.Close())
	}
	switch {
	case errors.Is(err, journal.ErrHeld):
		return fmt.Errorf("session %s is open elsewhere; type /%s there, or close it and try again", t.id, t.command)
	case errors.Is(err, changes.ErrNothing):
		return exit.AsUsage(err)
	}
	return err
}

// spell returns the command line that runs a command on the session.
func (t target) spell(command string) string { return "bridle " + command + " " + t.id }
