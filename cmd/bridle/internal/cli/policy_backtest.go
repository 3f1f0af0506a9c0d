package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/policy/backtest"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/recipe"
)

func (a *app) policyBacktestCommand() *cobra.Command {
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
		Args: takes(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.backtest(cmd.Context(), o, strict) },
	}
	o.addTo(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with 1 if anything would change")
	return cmd
}

func (a *app) backtest(ctx context.Context, o historyOptions, strict bool) error {
	if flags := a.overrides; len(flags.Allow)+len(flags.Deny) == 0 && flags.Preset == "" {
		if _, err := a.chooseSubject(nil); err != nil {
			return err
		}
	}
	s, err := a.site()
	if err != nil {
		return err
	}
	r, err := a.loadCandidate(s)
	if err != nil {
		return err
	}
	r.Guests = slices.DeleteFunc(r.Guests, func(g recipe.Guest) bool { return a.recipe == "" && !g.Policy })
	return a.withHistory(ctx, o, func(past history.History) error {
		return a.withAgent(ctx, s, r, func(loaded *agent.Agent) error {
			a.warnOfOutsideSight(loaded)
			result, err := backtest.Run(ctx, backtest.Candidate{Agent: loaded, Recipe: a.recipe != "", Preset: a.overrides.Preset != ""}, past)
			switch {
			case err != nil:
			case o.json:
				err = render.JSON(a.stdout, result)
			case result.Sessions > 0:
				printChanges(a.stdout, result)
			}
			if err == nil {
				err = a.checkCoverage(result.Coverage)
			}
			if err == nil && strict && result.Changed > 0 {
				return errTold
			}
			return err
		})
	})
}

// warnOfOutsideSight names the hooks whose answers depend on more than the journal.
func (a *app) warnOfOutsideSight(loaded *agent.Agent) {
	for _, g := range loaded.Guests {
		if may := g.Grants; len(g.Manifest.Hooks) > 0 && (may.Clock || may.Git || may.Tmux || may.Sessions || len(may.Read)+len(may.Env) > 0) {
			a.stderr.warn(fmt.Sprintf("hook %s looks beyond the call: it sees this machine as it is now, so it may not answer as it would have", g.Name))
		}
	}
}

func printChanges(out *stream, result backtest.Result) {
	for _, g := range result.Changes {
		who := g.Who()
		if g.Lifted {
			who = "no longer " + who
		}
		out.table("", []cell{{outcomeTones[g.Outcome], fmt.Sprintf("%s → %s", g.Before, g.Outcome)}, {render.Strong, who}, quiet(g.Origin)})
		out.line(render.Plain, "  %s", extent(g))
		for _, e := range g.Examples {
			out.table("    ", []cell{quiet(fmt.Sprintf("%s #%d", e.Session, e.Seq)), plain(render.Clip(e.What, 100))})
			if e.Reason != "" && g.By != event.ByRule {
				out.line(render.Quiet, "      %s", e.Reason)
			}
		}
		fmt.Fprintln(out)
	}
	of := fmt.Sprintf("%s and %s in %s", render.Count(result.Calls, "call"), render.Count(result.Texts, "text"), render.Count(result.Sessions, "session"))
	if result.Changed == 0 {
		out.line(render.Good, "nothing would change among %s", of)
	} else {
		out.line(render.Warn, "%s among %s", render.Count(result.Changed, "change"), of)
	}
}
