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
	"github.com/bridle/bridle/cmd/bridle/internal/policy/cases"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe"
)

const maxCaseFile = 4 << 20

func (a commands) policyTestCommand() *cobra.Command {
	var junit string
	cmd := &cobra.Command{
		Use:   "test [PATH…]",
		Short: "Run a policy's cases on its real rules and guests, with no model",
		Long: `Run the cases in *_test.toml and tests/*.toml beside the policy, or in the given
files and folders. The policy is that of --policy or --recipe, or else the
policy.toml or harness.toml of the first folder. No other recipe takes part, nor
does the machine's policy, so the result is the same everywhere.`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.policyTest(cmd.Context(), paths, junit) },
	}
	a.JSONFlag(cmd, "one JSON object")
	cmd.Flags().StringVar(&junit, "junit", "", "also write JUnit XML to `FILE`")
	return cmd
}

func (a commands) policyTest(ctx context.Context, paths []string, junit string) error {
	subject, err := a.chooseSubject(paths)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		paths = []string{filepath.Dir(subject)}
	}
	s, r, err := a.loadCandidate()
	if err != nil {
		return err
	}
	if a.Recipe == "" {
		// A developer's recipe can put a default guest in audit mode, so a policy's cases must pass without them.
		r.Guests = slices.DeleteFunc(r.Guests, recipe.Guest.IsDefault)
	}
	list, err := readCases(paths, subject)
	if err != nil {
		return err
	}
	return a.WithAgent(ctx, s, r, func(loaded *agent.Agent) error {
		report, err := cases.Run(ctx, loaded, list)
		if err != nil {
			return exit.AsUsage(err)
		}
		if a.JSON {
			err = render.JSON(a.Stdout, report)
		} else {
			a.printCases(report)
		}
		if junit != "" {
			text, encoding := report.JUnit(subject)
			err = cmp.Or(err, encoding, os.WriteFile(junit, text, 0o644))
		}
		if err == nil && report.Failed > 0 {
			return exit.ErrReported
		}
		return err
	})
}

func readCases(paths []string, subject string) (list []cases.Case, _ error) {
	for _, path := range paths {
		files := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			files = cases.Find(path)
		} else if filepath.Clean(path) == filepath.Clean(subject) {
			files = cases.Find(filepath.Dir(path))
		}
		for _, file := range files {
			data, err := wholefile.Read(file, maxCaseFile)
			if err != nil {
				return nil, exit.AsUsage(err)
			}
			more, err := cases.Parse(file, data)
			if err != nil {
				return nil, exit.AsUsage(err)
			}
			list = append(list, more...)
		}
	}
	if len(list) == 0 {
		return nil, errors.New("there are no cases in " + strings.Join(paths, ", ") + `, so nothing is proved; put one in policy_test.toml:
[[case]]
name = "a push is refused"
tool = "shell"
args = { command = "git push" }
expect = { verdict = "deny" }`)
	}
	return list, nil
}

func (a commands) printCases(report cases.Report) {
	out := a.Stdout
	for _, result := range report.Results {
		if len(result.Faults) == 0 {
			out.Table("", []render.Cell{render.Good.Of("ok  "), render.Plain.Of(result.Name)})
			continue
		}
		out.Table("", []render.Cell{render.Bad.Of("FAIL"), render.Plain.Of(result.Name)})
		for _, fault := range result.Faults {
			for _, line := range fault.Lines() {
				out.Line(map[byte]render.Tone{'-': render.Bad, '+': render.Good}[line[0]], "      %s", line)
			}
		}
		for _, line := range result.Log {
			out.Line(render.Quiet, "      log of %s", line)
		}
	}
	if len(report.Unreached) > 0 {
		out.Heading("Rules that no case reached")
		out.Table("  ", app.RuleTable(report.Unreached)...)
	}
	if len(report.Silent) > 0 {
		out.Heading("Hooks that never acted")
		out.Line(render.Plain, "  %s", render.List(report.Silent))
	}
	fmt.Fprintln(out)
	if total := render.Count(len(report.Results), "case"); report.Failed > 0 {
		out.Line(render.Bad, "%d of %s failed", report.Failed, total)
	} else {
		out.Line(render.Good, "%s passed", total)
	}
}
