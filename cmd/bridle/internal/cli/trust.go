package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/recipe"
)

func (a *app) trustCommand() *cobra.Command {
	var revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Let all of this workspace's recipe apply",
		Long: `A harness.toml in a checkout may be a stranger's, so it can only tighten until
you trust it. Read it first. This pins the SHA-256 of the recipe and of every file
that it names; when one of them changes, the recipe is untrusted again.

If you have edited a guest in the workspace, its sha256 in the recipe is updated.`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return a.trust(revoke) },
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take the trust back")
	return cmd
}

func (a *app) trust(revoke bool) error {
	if a.recipe != "" {
		return exit.Usagef("a recipe that --recipe names needs no trust; without the flag, this trusts the workspace's %s", recipe.FileName)
	}
	s, err := a.site()
	if err != nil {
		return err
	}
	if revoke {
		if err := recipe.Untrust(s.Root, s.own.Trust); err != nil {
			return err
		}
		a.stdout.done("%s is not trusted, and can only tighten", s.recipePath())
		return nil
	}
	files, err := a.trustWorkspace(s)
	if err != nil {
		return err
	}
	a.stdout.done("trusted %s", s.recipePath())
	a.stdout.heading("Pinned")
	a.stdout.table("  ", fileTable(listFiles(files))...)

	r, err := recipe.Load(recipe.Sources{User: s.own.Recipe, Workspace: s.Root, TrustDir: s.own.Trust})
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	a.stdout.heading("Now in force")
	a.stdout.table("  ", loosened(r)...)
	return nil
}

// trustWorkspace trusts the workspace's recipe, and returns the files that it pins.
func (a *app) trustWorkspace(s site) ([]recipe.File, error) {
	edited, err := recipe.Repin(s.Root, s.own.Trust)
	for _, name := range edited {
		a.stdout.done("%s has changed, and the recipe now has its new sha256", name)
	}
	if err != nil {
		return nil, err
	}
	files, err := recipe.Trust(s.Root, s.own.Trust)
	if err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	return files, nil
}

// loosened lists what only a trusted recipe can decide.
func loosened(r *recipe.Recipe) [][]cell {
	rows := [][]cell{
		{quiet("model"), plain(describeModel(r.Model))},
		{quiet("preset"), plain(r.Preset.String())},
		{quiet("shell"), plain(describeShell(r))},
	}
	if to := describeEmbeddings(r.Retrieval.Embeddings); to != "" {
		rows = append(rows, []cell{quiet("embeddings"), {render.Warn, "the workspace's text is sent to " + to}})
	}
	if o := r.Memory.Owner; o != (memory.Owner{}) {
		rows = append(rows, []cell{quiet("memory"), {render.Warn, "that of " + describeOwner(r.Memory.For(o, "of this workspace"))}})
	}
	for _, rule := range r.Rules {
		if rule.Verdict == event.Allow {
			rows = append(rows, []cell{quiet("allow"), {render.Warn, fmt.Sprintf("%s (%s)", rule, rule.Origin)}})
		}
	}
	for _, g := range r.Guests {
		rows = append(rows, []cell{quiet("guest"), plain(fmt.Sprintf("%s (%s), granted %s", g.Name, g.Source, list(recipefile.SpellGrants(g.Grants))))})
		for _, c := range credentials(g) {
			rows = append(rows, []cell{quiet(""), {render.Warn, "with the credential " + c}})
		}
	}
	for _, s := range r.Servers {
		what := strings.Join(append(slices.Clip(s.Command), s.URL), " ")
		rows = append(rows, []cell{quiet("mcp"), {render.Warn, fmt.Sprintf("%s, outside the sandbox: %s", s.Name, strings.TrimSpace(what))}})
		if given := slices.Concat(s.Env, slices.Sorted(maps.Values(s.Headers))); len(given) > 0 {
			rows = append(rows, []cell{quiet(""), {render.Warn, "with " + list(given)}})
		}
	}
	for _, agent := range r.Agents {
		for _, row := range loosened(agent.Recipe) {
			// A sub-agent's permissions can only be narrower.
			if what := row[0].text; what != "preset" && what != "shell" && what != "allow" {
				rows = append(rows, []cell{quiet(agent.Name + ": " + what), row[1]})
			}
		}
	}
	return rows
}
