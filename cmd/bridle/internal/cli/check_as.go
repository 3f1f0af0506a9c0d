package cli

import (
	"context"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/foreign"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
)

type gapsReport struct {
	Agent    string        `json:"agent"`
	Gaps     []foreign.Gap `json:"gaps"`
	Warnings []string      `json:"warnings"`
}

// checkAs lists the clauses that another agent cannot enforce as Bridle does.
func (a *app) checkAs(ctx context.Context, name string, asJSON bool) error {
	as, err := foreign.Named(name)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	s, err := a.site()
	if err != nil {
		return err
	}
	loaded, err := a.loadAgent(ctx, s)
	if err != nil {
		return err
	}
	report := gapsReport{as.Name, as.Gaps(loaded), orEmpty(loaded.Warnings)}
	if asJSON {
		return render.JSON(a.stdout, report)
	}
	a.stdout.line(render.Plain, "Under %s, the deny and ask rules and the hooks hold, but for what follows.", as.Title)
	for _, group := range []struct{ status, title string }{
		{foreign.Unenforced, "Not enforced"}, {foreign.Partly, "Enforced in part"}, {foreign.Stricter, "Stricter than in Bridle"},
	} {
		var rows [][]cell
		for _, gap := range report.Gaps {
			if gap.Status == group.status {
				rows = append(rows, []cell{{render.Active, gap.Clause}, quiet(gap.Origin), plain(gap.Reason)})
			}
		}
		if rows != nil {
			a.stdout.heading(group.title)
			a.stdout.table("  ", rows...)
		}
	}
	a.stderr.warn(report.Warnings...)
	return nil
}
