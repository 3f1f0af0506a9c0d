package policycmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/report"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/wholefile"
)

func (a commands) policyReportCommand() *cobra.Command {
	var o historyOptions
	var page string
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "Sum up what rules and hooks decided in past sessions, also in audit mode",
		Example: "  bridle policy report --from exports --since 30d --html report.html",
		Args:    app.Takes(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.report(cmd.Context(), o, page) },
	}
	o.addTo(a, cmd)
	cmd.Flags().StringVar(&page, "html", "", "also write a page with charts to `FILE`")
	return cmd
}

func (a commands) report(ctx context.Context, o historyOptions, page string) error {
	if info, err := os.Stat(page); err == nil && !info.Mode().IsRegular() || page == "-" {
		return exit.Usagef("--html needs the name of a file, such as report.html")
	}
	return a.withHistory(ctx, o, func(past history.History) error {
		r, err := report.Make(ctx, past)
		switch {
		case err != nil:
			return err
		case a.JSON:
			err = render.JSON(a.Stdout, r)
		case r.Sessions > 0:
			printReport(a.Stdout, r)
		}
		if err == nil && page != "" && r.Sessions > 0 {
			if err = wholefile.Replace(page, r.HTML); err == nil {
				a.Stderr.Note("wrote %s", page)
			}
		}
		return cmp.Or(err, a.checkCoverage(r.Coverage))
	})
}

func printReport(out *render.Printer, r report.Report) {
	out.Table("", []render.Cell{render.Strong.Of(render.Count(r.Calls.Total(), "call") + " in " + render.Count(r.Sessions, "session")), render.Quiet.Of(r.Period())})
	row := func(o history.Outcome, n int) []render.Cell {
		return []render.Cell{outcomeTones[o].Of(string(o)), render.Plain.Of(strconv.Itoa(n))}
	}
	asks := func(n int, approvals report.Approvals) []render.Cell {
		var answers []string
		for _, answer := range approvals.Answers() {
			answers = append(answers, fmt.Sprintf("%d %s", answer.Count, answer.Name))
		}
		if len(answers) == 0 {
			return row(history.Ask, n)
		}
		return append(row(history.Ask, n), render.Quiet.Of(render.List(answers)))
	}
	out.Table("  ", row(history.Allow, r.Calls.Allow), row(history.Rewrite, r.Calls.Rewrite), asks(r.Calls.Ask, r.Approvals), row(history.Deny, r.Calls.Deny))
	if c := r.Connections; c.Total() > 0 {
		out.Heading(fmt.Sprintf("Among those, %s to %s", render.Count(c.Total(), "connection"), render.Count(len(r.Hosts), "host")))
		out.Table("  ", row(history.Allow, c.Allow), row(history.Ask, c.Ask), row(history.Deny, c.Deny))
	}
	if w := r.Writes; w.Total() > 0 {
		out.Heading(fmt.Sprintf("%s, %d put back", render.Count(w.Total(), "observed write"), w.PutBack))
		out.Table("  ", row(history.Allow, w.Allow), asks(w.Ask, w.Approvals), row(history.Deny, w.Deny))
		if w.Unlisted > 0 {
			out.Line(render.Quiet, "  and %d more that the journal does not name", w.Unlisted)
		}
	}
	printGroups(out, "Enforced", r.Enforced)
	printGroups(out, "Audit mode: what would have happened", r.Audit)
}

func printGroups(out *render.Printer, title string, groups []history.Group) {
	var rows render.Table
	for _, g := range groups {
		rows = append(rows, []render.Cell{outcomeTones[g.Outcome].Of(string(g.Outcome)), render.Plain.Of(describeCount(g)), render.Plain.Of(g.Who()), render.Quiet.Of(g.Origin)})
	}
	if len(rows) > 0 {
		out.Heading(title)
		out.Table("  ", rows...)
	}
}
