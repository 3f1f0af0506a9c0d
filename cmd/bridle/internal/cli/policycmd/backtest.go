package policycmd

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/backtest"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/text/clip"
)

func (a commands) policyBacktestCommand() *cobra.Command {
	var o historyOptions
	var strict bool
	cmd := &cobra.Command{
		Use:   "backtest",
		Short: "List what a policy or recipe would have changed in past sessions",
		Long: `Take past sessions through a candidate, with no model and no effects, and list
what would change, by cause. --policy takes the place of the policies of the time,
over each developer's own rules; --recipe takes the place of those. --allow, --deny
and --preset can be tried too. With none of these, the candidate is policy.toml,
or else harness.toml.`,
		Example: `  bridle policy backtest --policy policy.toml --from exports --since 30d
  bridle policy backtest --deny 'shell(git push *)'`,
		Args: app.Takes(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.backtest(cmd.Context(), o, strict) },
	}
	o.addTo(a, cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with 1 if anything would change")
	return cmd
}

func (a commands) backtest(ctx context.Context, o historyOptions, strict bool) error {
	if flags := a.Overrides; len(flags.Allow)+len(flags.Deny) == 0 && flags.Preset == "" {
		if _, err := a.chooseSubject(nil); err != nil {
			return err
		}
	}
	s, r, err := a.loadCandidate()
	if err != nil {
		return err
	}
	r.Guests = slices.DeleteFunc(r.Guests, func(g recipe.Guest) bool { return a.Recipe == "" && !g.Policy })
	return a.withHistory(ctx, o, func(past history.History) error {
		return a.WithAgent(ctx, s, r, func(loaded *agent.Agent) error {
			a.warnOfUnrepeatableHooks(loaded)
			result, err := backtest.Run(ctx, backtest.Candidate{Agent: loaded, Recipe: a.Recipe != "", Preset: a.Overrides.Preset != ""}, past)
			switch {
			case err != nil:
			case a.JSON:
				err = render.JSON(a.Stdout, result)
			case result.Sessions > 0:
				printChanges(a.Stdout, result)
			}
			if err == nil {
				err = a.checkCoverage(result.Coverage)
			}
			if err == nil && strict && result.Changed > 0 {
				return exit.ErrReported
			}
			return err
		})
	})
}

// warnOfUnrepeatableHooks names the hooks whose answers depend on more than the journal.
func (a commands) warnOfUnrepeatableHooks(loaded *agent.Agent) {
	for _, g := range loaded.Guests {
		if may := g.Grants; len(g.Manifest.Hooks) > 0 && (may.Clock || may.Git || may.Tmux || may.Sessions || len(may.Read)+len(may.Env) > 0) {
			a.Stderr.Warn(fmt.Sprintf("hook %s looks beyond the call: it sees this machine as it is now, so it may not answer as it would have", g.Name))
		}
	}
}

// fate ends a sentence on some writes with what would become of them. It is empty for other events.
func fate(c history.Cause) string {
	switch {
	case c.Event != history.ObservedWrite && c.Event != history.UnclearWrite:
		return ""
	case c.Outcome == history.Allow:
		return " would be let through"
	case c.Outcome == history.Ask:
		return " would be asked about"
	case c.Event == history.UnclearWrite:
		return " would be put back if the person agreed"
	}
	return " would be put back"
}

func printChanges(out *render.Printer, result backtest.Result) {
	for _, g := range result.Changes {
		who := g.Who()
		if g.Lifted {
			who = "no longer " + who
		}
		out.Table("", []render.Cell{outcomeTones[g.Outcome].Of(fmt.Sprintf("%s → %s", g.Before, g.Outcome)), render.Strong.Of(who), render.Quiet.Of(g.Origin)})
		out.Line(render.Plain, "  %s%s", describeCount(g), fate(g.Cause))
		for _, e := range g.Examples {
			out.Table("    ", render.Field(fmt.Sprintf("%s #%d", e.Session, e.Seq), clip.Chars(e.What, 100)))
			if e.Reason != "" && g.By != event.ByRule {
				out.Line(render.Quiet, "      %s", e.Reason)
			}
		}
		fmt.Fprintln(out)
	}
	if result.Unlisted > 0 {
		out.Line(render.Warn, "not judged: %s that the journal counts but does not name", render.Count(result.Unlisted, "more changed file"))
	}
	judged := render.Count(result.Calls, "call")
	if result.Writes > 0 {
		judged += ", " + render.Count(result.Writes, "observed write")
	}
	of := fmt.Sprintf("%s and %s in %s", judged, render.Count(result.Texts, "text"), render.Count(result.Sessions, "session"))
	if result.Changed == 0 {
		out.Line(render.Good, "nothing would change among %s", of)
	} else {
		out.Line(render.Warn, "%s among %s", render.Count(result.Changed, "change"), of)
	}
}
