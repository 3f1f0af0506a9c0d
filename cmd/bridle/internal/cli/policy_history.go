package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/workspace"
)

// historyOptions are the flags of the commands that read past sessions.
type historyOptions struct {
	from         []string
	since, until moment
	workspace    string
	json         bool
}

func (o *historyOptions) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&o.from, "from", nil, "read the exports in `DIR`, not this machine's sessions")
	flags.Var(&o.since, "since", "count from `TIME` on, such as 30d or 2026-01-31")
	flags.Var(&o.until, "until", "count up to `TIME`")
	flags.StringVar(&o.workspace, "workspace", "", "only sessions in or under `DIR`, in which * matches anything")
	jsonFlag(cmd, &o.json, "one JSON object")
}

// withHistory calls use with the sessions that the flags pick.
func (a *app) withHistory(ctx context.Context, o historyOptions, use func(history.History) error) error {
	past := history.History{Filter: history.Filter{Since: o.since.Time, Until: o.until.Time, Workspace: o.workspace}}
	if len(o.from) > 0 {
		files, err := exportsIn(o.from)
		if err != nil {
			return err
		}
		past.Sources = history.Exported(files)
		return use(past)
	}
	if o.workspace != "" && !strings.HasPrefix(o.workspace, "*") {
		dir, err := workspace.Real(o.workspace)
		if err != nil {
			return exit.With(exit.Usage, err)
		}
		past.Workspace = dir
	}
	j, err := a.openArchive(ctx)
	if err != nil {
		return err
	}
	defer j.Close()
	if past.Sources, err = history.Stored(ctx, j.Store, past.Since); err != nil {
		return err
	}
	return use(past)
}

// checkCoverage names what could not be read, and fails unless a result rests
// on some sessions and lacks none.
func (a *app) checkCoverage(c history.Coverage) error {
	for _, u := range c.Unread {
		a.stderr.complain(fmt.Errorf("%s: %s", u.Name, u.Error))
	}
	if len(c.Unread) > 0 {
		return fmt.Errorf("the result leaves out %s that could not be read", render.Count(len(c.Unread), "session"))
	} else if c.Sessions == 0 {
		return errors.New(`there are no such sessions; "bridle sessions --all" lists this machine's, and --from DIR reads exports`)
	}
	return nil
}

var outcomeTones = map[history.Outcome]render.Tone{
	history.Allow: render.Good, history.Rewrite: render.Active, history.Ask: render.Warn, history.Deny: render.Bad,
}

// extent says how much a group holds, as in: 3 calls in 2 sessions.
func extent(g history.Group) string {
	return render.Count(g.Count, g.Noun()) + " in " + render.Count(g.Sessions, "session")
}
