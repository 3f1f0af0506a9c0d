package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/internal/recipe"
)

func (a *app) policyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "policy", Short: "Test a policy, explain a verdict, and try a policy on past sessions"}
	cmd.AddCommand(a.policyTestCommand(), a.policyExplainCommand(), a.policyBacktestCommand(), a.policyReportCommand())
	return cmd
}

const policyFile = "policy.toml"

// chooseSubject returns the file to test, and sets its flag if none is set.
func (a *app) chooseSubject(paths []string) (string, error) {
	if named := cmp.Or(append(slices.Clone(a.policies), a.recipe)...); named != "" {
		return named, nil
	}
	dir := "."
	if len(paths) > 0 {
		if dir = paths[0]; filepath.Ext(dir) == ".toml" {
			dir = filepath.Dir(dir)
		}
	}
	for _, path := range []string{filepath.Join(dir, policyFile), filepath.Join(dir, recipe.FileName), policyFile} {
		switch _, err := os.Lstat(path); {
		case err != nil:
			continue
		case filepath.Base(path) == policyFile:
			a.policies = []string{path}
		default:
			a.recipe = path
		}
		return path, nil
	}
	return "", exit.Usagef("there is no %s; name a policy with --policy, or a recipe with --recipe", filepath.Join(dir, policyFile))
}
