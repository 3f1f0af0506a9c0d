package cli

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

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/cases"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe"
)

const maxCaseFile = 4 << 20

type testOptions struct {
	json  bool
	junit string
}

func (a *app) policyTestCommand() *cobra.Command {
	var o testOptions
	cmd := &cobra.Command{
		Use:   "test [PATH…]",
		Short: "Run a policy's cases on its real rules and guests, with no model",
		Long: `Run the cases in *_test.toml and tests/*.toml beside the policy, or in the given
files and folders. The policy is that of --policy or --recipe, or else the
policy.toml or harness.toml of the first folder. No other recipe takes part, nor
does the machine's policy, so the result is the same everywhere.`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.policyTest(cmd.Context(), paths, o) },
	}
	jsonFlag(cmd, &o.json, "one JSON object")
	cmd.Flags().StringVar(&o.junit, "junit", "", "also write JUnit XML to `FILE`")
	return cmd
}

func (a *app) policyTest(ctx context.Context, paths []string, o testOptions) error {
	subject, err := a.chooseSubject(paths)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		paths = []string{filepath.Dir(subject)}
	}
	s, err := a.site()
	if err != nil {
		return err
	}
	r, err := a.loadCandidate(s)
	if err != nil {
		return err
	}
	if a.recipe == "" {
		// A developer's recipe can put a default guest in audit mode, so a policy's cases must pass without them.
		r.Guests = slices.DeleteFunc(r.Guests, recipe.Guest.IsDefault)
	}
	list, err := readCases(paths, subject)
	if err != nil {
		return err
	}
	return a.withAgent(ctx, s, r, func(loaded *agent.Agent) error {
		report, err := cases.Run(ctx, loaded, list)
		if err != nil {
			return exit.With(exit.Usage, err)
		}
		if o.json {
			err = render.JSON(a.stdout, report)
		} else {
			a.printCases(report)
		}
		if o.junit != "" {
			text, encoding := report.JUnit(subject)
			err = cmp.Or(err, encoding, os.WriteFile(o.junit, text, 0o644))
		}
		if err == nil && report.Failed > 0 {
			return errTold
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
				return nil, exit.With(exit.Usage, err)
			}
			more, err := cases.Parse(file, data)
			if err != nil {
				return nil, exit.With(exit.Usage, err)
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

func (a *app) printCases(report cases.Report) {
	out := a.stdout
	for _, result := range report.Results {
		if len(result.Faults) == 0 {
			out.table("", []cell{{render.Good, "ok  "}, plain(result.Name)})
			continue
		}
		out.table("", []cell{{render.Bad, "FAIL"}, plain(result.Name)})
		for _, fault := range result.Faults {
			for _, line := range fault.Lines() {
				out.line(map[byte]render.Tone{'-': render.Bad, '+': render.Good}[line[0]], "      %s", line)
			}
		}
		for _, line := range result.Log {
			out.line(render.Quiet, "      log of %s", line)
		}
	}
	if len(report.Unreached) > 0 {
		out.heading("Rules that no case reached")
		out.table("  ", ruleTable(report.Unreached)...)
	}
	if len(report.Silent) > 0 {
		out.heading("Hooks that never acted")
		out.line(render.Plain, "  %s", list(report.Silent))
	}
	fmt.Fprintln(out)
	if total := render.Count(len(report.Results), "case"); report.Failed > 0 {
		out.line(render.Bad, "%d of %s failed", report.Failed, total)
	} else {
		out.line(render.Good, "%s passed", total)
	}
}
