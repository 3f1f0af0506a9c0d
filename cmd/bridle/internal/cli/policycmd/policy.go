// Package policycmd is "bridle policy". Go keeps _test for itself, so "policy test"
// is in cases.go.
package policycmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/workspace"
)

type commands struct{ *app.App }

// Command returns "bridle policy".
func Command(shared *app.App) *cobra.Command {
	a := commands{shared}
	cmd := &cobra.Command{Use: "policy", Short: "Test a policy, explain a verdict, and try a policy on past sessions"}
	cmd.AddCommand(a.policyTestCommand(), a.policyExplainCommand(), a.policyBacktestCommand(), a.policyReportCommand())
	return cmd
}

const policyFile = "policy.toml"

// chooseSubject returns the file to test, and sets its flag if none is set.
func (a commands) chooseSubject(paths []string) (string, error) {
	if named := cmp.Or(append(slices.Clone(a.Policies), a.Recipe)...); named != "" {
		return named, nil
	}
	dir := "."
	if len(paths) > 0 {
		dir = paths[0]
		if filepath.Ext(dir) == ".toml" {
			dir = filepath.Dir(dir)
		}
	}
	for _, path := range []string{filepath.Join(dir, policyFile), filepath.Join(dir, recipe.FileName), policyFile} {
		switch _, err := os.Lstat(path); {
		case err != nil:
			continue
		case filepath.Base(path) == policyFile:
			a.Policies = []string{path}
		default:
			a.Recipe = path
		}
		return path, nil
	}
	return "", exit.Usagef("there is no %s; name a policy with --policy, or a recipe with --recipe", filepath.Join(dir, policyFile))
}

// historyOptions are the flags of the commands that read past sessions.
type historyOptions struct {
	from         []string
	since, until app.Moment
	workspace    string
}

func (o *historyOptions) addTo(a commands, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&o.from, "from", nil, "read the exports in `DIR`, not this machine's sessions")
	flags.Var(&o.since, "since", "count from `TIME` on, such as 30d or 2026-01-31")
	flags.Var(&o.until, "until", "count up to `TIME`")
	flags.StringVar(&o.workspace, "workspace", "", "only sessions in or under `DIR`, in which * matches anything")
	a.JSONFlag(cmd, "one JSON object")
}

// withHistory calls use with the sessions that the flags pick.
func (a commands) withHistory(ctx context.Context, o historyOptions, use func(history.History) error) error {
	past := history.History{Filter: history.Filter{Since: o.since.Time, Until: o.until.Time, Workspace: o.workspace}}
	if len(o.from) > 0 {
		files, err := history.Files(o.from)
		if err != nil {
			return exit.AsUsage(err)
		}
		past.Sources = history.Exported(files)
		return use(past)
	}
	if o.workspace != "" && !strings.HasPrefix(o.workspace, "*") {
		dir, err := workspace.Real(o.workspace)
		if err != nil {
			return exit.AsUsage(err)
		}
		past.Workspace = dir
	}
	j, err := a.OpenArchive(ctx)
	if err != nil {
		return err
	}
	defer j.Close()
	past.Sources, err = history.Stored(ctx, j.Store, past.Since)
	if err != nil {
		return err
	}
	return use(past)
}

// checkCoverage names what could not be read, and fails unless a result rests
// on some sessions and lacks none.
func (a commands) checkCoverage(c history.Coverage) error {
	for _, u := range c.Unread {
		a.Stderr.Complain(fmt.Errorf("%s: %s", u.Name, u.Error))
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

// describeCount says how much a group holds, as in: 3 calls in 2 sessions.
func describeCount(g history.Group) string {
	return render.Count(g.Count, g.Noun()) + " in " + render.Count(g.Sessions, "session")
}

// loadCandidate merges only what the flags name, so that the result is the same
// on every machine. Nothing may be run under it.
func (a commands) loadCandidate() (app.Site, *recipe.Recipe, error) {
	s, err := a.FindSite()
	if err != nil {
		return s, nil, err
	}
	sources := a.Sources(s)
	sources.User, sources.Workspace, sources.Candidate, sources.NoKnowledge = "", "", true, true
	r, err := app.LoadRecipe(sources)
	return s, r, err
}
