package setupcmd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"
)

func (a commands) trustCommand() *cobra.Command {
	var revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Let all of this workspace's recipe apply",
		Long: `A harness.toml in a checkout may be a stranger's, so it can only tighten until
you trust it. Read it first. This pins the SHA-256 of the recipe and of every file
that it names; when one of them changes, the recipe is untrusted again.

If you have edited a guest in the workspace, its sha256 in the recipe is updated.`,
		Args:              app.Takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return a.trust(revoke) },
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take the trust back")
	return cmd
}

func (a commands) trust(revoke bool) error {
	if a.Recipe != "" {
		return exit.Usagef("a recipe that --recipe names needs no trust; without the flag, this trusts the workspace's %s", recipe.FileName)
	}
	s, err := a.FindSite()
	if err != nil {
		return err
	}
	if revoke {
		if err := recipe.Untrust(s.Root, s.Own.Trust); err != nil {
			return err
		}
		a.Stdout.Done("%s is not trusted, and can only tighten", s.RecipePath())
		return nil
	}
	files, err := a.trustWorkspace(s)
	if err != nil {
		return err
	}
	a.Stdout.Done("trusted %s", s.RecipePath())
	a.Stdout.Heading("Pinned")
	a.Stdout.Table("  ", fileTable(listFiles(files))...)

	r, err := recipe.Load(recipe.Sources{User: s.Own.Recipe, Workspace: s.Root, TrustDir: s.Own.Trust})
	if err != nil {
		return exit.AsUsage(err)
	}
	a.Stdout.Heading("Now in force")
	a.Stdout.Table("  ", trustedSettings(r)...)
	return nil
}

// trustWorkspace trusts the workspace's recipe, and returns the files that it pins.
func (a commands) trustWorkspace(s app.Site) ([]recipe.File, error) {
	edited, err := recipe.Repin(s.Root, s.Own.Trust)
	for _, name := range edited {
		a.Stdout.Done("%s has changed, and the recipe now has its new sha256", name)
	}
	if err != nil {
		return nil, err
	}
	files, err := recipe.Trust(s.Root, s.Own.Trust)
	return files, exit.AsUsage(err)
}

// trustedSettings lists what only a trusted recipe can decide.
func trustedSettings(r *recipe.Recipe) render.Table {
	rows := render.Table{
		render.Field("model", describeModel(r.Model)),
		render.Field("preset", r.Preset.String()),
		render.Field("shell", describeShell(r)),
	}
	for _, c := range r.Shell.Credentials {
		rows = append(rows, render.Warn.Field("credential", fmt.Sprintf("commands can use %s (%s)", c, c.Origin)))
	}
	if r.Shell.Limits != (recipe.ShellLimits{}) {
		rows = append(rows, render.Field("limits", r.Shell.Limits.String()))
	}
	if to := describeEmbeddings(r.Retrieval.Embeddings); to != "" {
		rows = append(rows, render.Warn.Field("embeddings", "the workspace's text is sent to "+to))
	}
	if o := r.Memory.Owner; o != (event.Owner{}) {
		rows = append(rows, render.Warn.Field("memory", "that of "+app.DescribeOwner(r.Memory.For(o, "of this workspace"))))
	}
	for _, rule := range r.Rules {
		if rule.Verdict == event.Allow {
			rows = append(rows, render.Warn.Field("allow", fmt.Sprintf("%s (%s)", rule, rule.Origin)))
		}
	}
	for _, g := range r.Guests {
		rows = append(rows, render.Field("guest", fmt.Sprintf("%s (%s), granted %s", g.Name, g.Source, render.List(recipefile.SpellGrants(g.Grants)))))
		for _, c := range credentials(g) {
			rows = append(rows, render.Warn.Field("", "with the credential "+c))
		}
	}
	for _, s := range r.Servers {
		what := strings.Join(append(slices.Clip(s.Command), s.URL), " ")
		rows = append(rows, render.Warn.Field("mcp", fmt.Sprintf("%s, %s: %s", s.Name, describeServer(r, s), strings.TrimSpace(what))))
		if given := slices.Concat(s.Env, slices.Sorted(maps.Values(s.Headers))); len(given) > 0 {
			rows = append(rows, render.Warn.Field("", "with "+render.List(given)))
		}
	}
	for _, agent := range r.Agents {
		for _, row := range trustedSettings(agent.Recipe) {
			// A sub-agent's permissions can only be narrower.
			if what := row[0].Text; !slices.Contains([]string{"preset", "shell", "credential", "limits", "allow"}, what) {
				rows = append(rows, []render.Cell{render.Quiet.Of(agent.Name + ": " + what), row[1]})
			}
		}
	}
	return rows
}

// AskForTrust shows a workspace's recipe that would keep the host from opening,
// and asks what to do. It reports whether to go on without trusting it.
func AskForTrust(ctx context.Context, shared *app.App, s app.Site, opts host.Options) (untrusted bool, _ error) {
	a := commands{shared}
	untrustedErr := a.checkTrust(ctx, s, opts)
	if untrustedErr == nil {
		return opts.Untrusted, nil
	}
	a.Stderr.Warn(untrustedErr.Reason())
	edits := untrustedErr.Edits()
	for _, edit := range edits {
		a.showEdit(edit)
	}
	if !untrustedErr.Missing {
		yes, err := a.Confirm(ctx, "Trust "+s.RecipePath()+", and the files that it names?")
		if err != nil {
			return false, err
		}
		if yes {
			return false, a.trustAsShown(s, edits)
		}
	}
	yes, err := a.Confirm(ctx, "Go on without it, this time?")
	if err == nil && !yes {
		err = exit.AsUsage(untrustedErr)
	}
	return yes, err
}

// checkTrust returns the error with which a host would refuse the workspace's
// recipe as untrusted, or nil.
// The terminal reports any other fault itself.
func (a commands) checkTrust(ctx context.Context, s app.Site, opts host.Options) *recipe.UntrustedError {
	if opts.Untrusted {
		return nil
	}
	r, err := a.LoadRules(s)
	if err != nil || r.Untrusted == nil {
		return nil
	}
	// A resumed session may have a recipe of its own, which only a host can tell.
	h, err := host.Open(ctx, opts)
	if err == nil {
		_ = h.Close() // it has written nothing
	}
	untrustedErr, _ := errors.AsType[*recipe.UntrustedError](err)
	return untrustedErr
}

// showEdit shows a new file whole, and a changed one as a diff.
func (a commands) showEdit(edit recipe.Edit) {
	a.Stderr.Heading(render.Line(strings.TrimSpace(edit.Name + " " + edit.Remark)))
	text := edit.After
	if edit.Remark == "" && edit.Before != "" {
		_, text, _ = strings.Cut(udiff.Unified("trusted", "now", edit.Before, edit.After), "+++ now\n")
	}
	for line := range strings.Lines(text) {
		// Every control character is spelt out, so that the file can hide none of itself.
		line = render.Line(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		a.Stderr.Rows(render.Row{Mark: render.MarkSpeech, Tone: render.Plain, Text: line})
	}
}

// trustAsShown trusts the recipe, unless a file has changed while the person read it.
func (a commands) trustAsShown(s app.Site, shown []recipe.Edit) error {
	r, err := a.LoadRules(s)
	if err != nil {
		return err
	}
	if r.Untrusted != nil && !slices.Equal(r.Untrusted.Edits(), shown) {
		return exit.Usagef("%s has changed since it was shown, and is not trusted; start bridle again", recipe.FileName)
	}
	_, err = a.trustWorkspace(s)
	return err
}
