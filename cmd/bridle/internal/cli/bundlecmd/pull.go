package bundlecmd

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/pinning"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
)

type pullFlags struct {
	keys              pinning.Keys
	to                string
	yes, user, locked bool
}

func (a commands) bundlePullCommand() *cobra.Command {
	var f pullFlags
	var only bundle.Ref
	cmd := &cobra.Command{
		Use:   "pull [REF]",
		Short: "Fetch the bundles that a recipe names, show what changed, and pin them",
		Long: `Look up the bundles of the workspace's recipe, or of the file that --recipe, --user
or --policy names, and pin them in a lock beside it. With REF, do so for that one alone.

A bundle's signer must be the one that the lock pins, or one that --key or the policy
names. Whatever loosens needs your consent: at the question, or with --yes.`,
		Example: `  bridle bundle pull --key acme.pub
  bridle bundle pull --locked
  bridle bundle pull oci://registry.example.com/acme/policy:v1 --key acme.pub --to review`,
		Args:              optionalRef(&only),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch named := len(args) > 0; {
			case f.locked && (named || f.user || f.to != ""):
				return exit.Usagef("--locked fetches all that a run would use, so it takes no REF, --user or --to")
			case f.locked:
				return a.fillCache(f.keys)
			case f.to != "" && !named:
				return exit.Usagef("--to needs the REF of the bundle to unpack")
			case f.to != "":
				return a.unpack(only, f)
			}
			return a.pull(cmd.Context(), only, f)
		},
	}
	f.keys.AddTo(cmd)
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "consent to whatever loosens")
	cmd.Flags().BoolVar(&f.user, "user", false, "pull for your own recipe")
	cmd.Flags().BoolVar(&f.locked, "locked", false, "only fill the cache with what is pinned already")
	cmd.Flags().StringVar(&f.to, "to", "", "only write the files of REF to the new folder `DIR`")
	return cmd
}

func (a commands) unpack(ref bundle.Ref, f pullFlags) error {
	b, err := pinning.FetchUnpinned(ref, f.keys)
	if err != nil {
		return err
	}
	if err := b.Unpack(f.to); err != nil {
		return err
	}
	a.Stdout.Done("unpacked %s in %s", ref, f.to)
	a.showBundle(b)
	return nil
}

// fillCache fetches what the locks pin.
func (a commands) fillCache(keys pinning.Keys) error {
	bundles, err := a.bundlesInUse(keys, false)
	if err == nil && len(bundles) == 0 {
		a.Stderr.Note("no bundle is in use here")
	}
	a.showVerified(bundles)
	return err
}

// newPull updates the files of --policy if only those are named. Otherwise it updates file.
func (a commands) newPull(file recipefile.File, f pullFlags) (*pinning.Pull, error) {
	p := &pinning.Pull{Cache: bundle.Cache{Dir: file.Own.Cache}, Sources: recipe.Sources{Policies: a.Policies}, Named: f.keys.Accept}
	if len(a.Policies) > 0 && a.Recipe == "" && !f.user {
		// The machine's own policy may be the one to mend, or the one to replace.
		p.Files, p.Sources.Candidate = a.Policies, true
		return p, nil
	}
	r, err := app.LoadRecipe(p.Sources)
	if err != nil {
		return nil, err
	}
	p.Files, p.Under, p.Sources.Named = []string{file.Path}, r.Policies, file.Path
	return p, nil
}

func (a commands) pull(ctx context.Context, only bundle.Ref, f pullFlags) error {
	file, err := a.RecipeFile(f.user)
	if err != nil {
		return err
	}
	p, err := a.newPull(file, f)
	if err != nil {
		return err
	}
	p.Only = only
	updates, err := p.Fetch()
	if err != nil {
		return err
	}
	loosens := 0
	for _, update := range updates {
		loosens += a.showUpdate(update)
	}
	if err := a.consent(ctx, loosens, f.yes); err != nil {
		return err
	}
	inWorkspace := p.Sources.Named == file.Path && file.NeedsTrust()
	trusted := inWorkspace && recipe.Trusted(file.Root, file.Own.Trust)
	locks, err := p.Save()
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(locks)) {
		a.Stdout.Done("%s pins %s", path, render.Count(len(locks[path]), "bundle"))
	}
	if trusted {
		_, err = recipe.Trust(file.Root, file.Own.Trust)
	} else if inWorkspace && a.Recipe == "" {
		a.Stderr.Warn(`the recipe is not trusted, so its bundles are left out; read it, then run "bridle trust"`)
	}
	return err
}

// showUpdate shows how a pin differs from the old one, if there is one, and
// returns how many of the changes loosen.
func (a commands) showUpdate(u pinning.Update) (loosens int) {
	old, pin := u.Old, u.New
	var before []string
	digest, signer := render.Plain.Of(pin.Digest), render.Plain.Of(string(pin.Signer))
	if old != nil {
		before = old.Terms
		if old.Digest == pin.Digest {
			digest = render.Quiet.Of(pin.Digest + " (as before)")
		}
		if old.Signer != pin.Signer {
			signer = render.Warn.Of(fmt.Sprintf("%s (was %s)", pin.Signer, old.Signer))
		}
	}
	a.Stdout.Line(render.Strong, "%s", pin.Ref)
	rows := render.Table{{render.Quiet.Of("digest"), digest}, {render.Quiet.Of("signer"), signer}}
	if len(u.Changed) > 0 {
		rows = append(rows, render.Field("changed", render.List(u.Changed)))
	}
	for _, change := range recipe.Compare(before, pin.Terms) {
		row := render.Field("", change.String())
		if change.Loosens {
			row, loosens = []render.Cell{render.Warn.Of("consent"), render.Warn.Of(change.String())}, loosens+1
		}
		rows = append(rows, row)
	}
	a.Stdout.Table("  ", rows...)
	if u.Kind == bundle.KindGuest && old != nil && loosens > 0 {
		a.Stderr.Note("a guest gets only the grants in its [[guest]]; to give it more, edit the recipe")
	}
	return loosens
}

// consent asks about the changes that loosen, if there are any.
func (a commands) consent(ctx context.Context, loosens int, yes bool) error {
	if loosens == 0 || yes {
		return nil
	}
	changes := render.Count(loosens, "change")
	if !render.IsTerminal(a.Stdin) {
		return exit.Usagef("no lock was changed, for want of consent to %s above; read them, then pass --yes", changes)
	}
	agreed, err := a.Confirm(ctx, fmt.Sprintf("Consent to %s that may loosen?", changes))
	if err == nil && !agreed {
		return exit.Usagef("no lock was changed")
	}
	return err
}
