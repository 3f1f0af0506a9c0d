package guestcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/pinning"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
)

type addFlags struct {
	guestFlags
	grants    []string
	yes, user bool
}

func (a commands) guestAddCommand() *cobra.Command {
	var f addFlags
	cmd := &cobra.Command{
		Use:   "add REF",
		Short: "Show the grants that a guest needs, and pin it in the recipe",
		Long: `Append a [[guest]] to the workspace's recipe, or to the one that --recipe or --user
names, with the SHA-256 of the guest's file. A trusted recipe stays trusted, and an
untrusted one untrusted.

The guest gets a grant only if you agree: at the question, or with --yes or --grant.`,
		Example: `  bridle guest add builtin:loop-guard
  bridle guest add notes.wasm --grant 'read=docs/**' --grant state`,
		Args: app.Takes(refArgument),
		RunE: func(cmd *cobra.Command, args []string) error { return a.addGuest(cmd.Context(), args[0], f) },
	}
	f.addTo(cmd)
	cmd.Flags().StringArrayVar(&f.grants, "grant", nil, "give just this `GRANT`, such as rewrite or 'read=docs/**'")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "give every grant that the guest asks for")
	cmd.Flags().BoolVar(&f.user, "user", false, "add it to your own recipe, which applies in every workspace")
	return cmd
}

func (a commands) addGuest(ctx context.Context, ref string, f addFlags) (err error) {
	if f.yes && len(f.grants) > 0 {
		return exit.Usagef("--yes gives what the guest asks for, and --grant what you choose; use one")
	}
	entry := recipefile.Guest{Source: ref}
	entry.Grants, err = recipefile.ParseGrants(f.grants)
	if err != nil {
		return err
	}
	entry.Config, err = recipefile.ParseConfig(f.config)
	if err != nil {
		return err
	}
	file, err := a.RecipeFile(f.user)
	if err != nil {
		return err
	}
	var lock bundle.Lock
	if bundle.IsRef(ref) {
		lock, ref, err = a.pinGuest(file, ref, f.keys)
		if err != nil {
			return exit.AsUsage(err)
		}
	}
	spec, err := f.resolve(ref)
	if err != nil {
		return err
	}
	if err := checkNameIsFree(file, spec.Name); err != nil {
		return err
	}
	g, err := a.loadGuest(ctx, spec)
	if err != nil {
		return err
	}
	a.showGuest(g)
	fmt.Fprintln(a.Stdout)

	if g.Builtin == "secrets" {
		f.yes = true // it has its grants by default, so there is nothing to ask
	}
	entry.Name, entry.Withheld = g.Name, needsOf(g)
	if agreed, err := a.agreeToNeeds(ctx, g, f); err != nil {
		return err
	} else if agreed {
		entry.Grants = needsOf(g)
	}
	if lock == nil && g.Code != nil { // a bundle is pinned by the lock
		entry.SHA256 = g.SHA256
		entry.Source, err = file.Source(g.Source)
		if err != nil {
			return err
		}
	}
	applies, err := file.Add(entry.String(), lock...)
	if err != nil {
		return err
	}
	a.Stdout.Done("added to %s", file.Path)
	a.Stdout.Rows(render.Rows(render.MarkSpeech, render.Plain, entry.String())...)
	g.Grants = entry.Grants
	if len(g.Missing()) > 0 {
		a.Stderr.Warn(fmt.Sprintf("it was not granted %s, and may fail without; to grant that, edit the recipe", render.List(g.Missing())))
	}
	if !applies {
		a.Stderr.Warn(`the recipe is not trusted, so no run starts here yet; read it, then run "bridle trust"`)
	}
	return nil
}

// agreeToNeeds reports whether the user gives a guest all that it asks for.
func (a commands) agreeToNeeds(ctx context.Context, g *guest.Guest, f addFlags) (bool, error) {
	needs := recipefile.SpellGrants(needsOf(g))
	if f.yes || len(f.grants) > 0 || len(needs) == 0 || !render.IsTerminal(a.Stdin) {
		return f.yes, nil
	}
	return a.Confirm(ctx, fmt.Sprintf("Grant %s to %s?", render.List(needs), g.Name))
}

func checkNameIsFree(file recipefile.File, name string) error {
	r, err := file.Load()
	if err != nil {
		return exit.AsUsage(err)
	}
	for _, g := range r.Guests {
		if g.Name == name && !g.IsDefault() {
			return exit.Usagef("there is already a guest %q, at %s; edit that, or give this one another --name", name, g.Origin)
		}
	}
	return nil
}

// pinGuest is [pinning.Guest], under the policies that apply here.
func (a commands) pinGuest(file recipefile.File, text string, keys pinning.Keys) (_ bundle.Lock, pinned string, _ error) {
	ref, err := bundle.ParseRef(text)
	if err != nil {
		return nil, "", err
	}
	r, err := recipe.Load(recipe.Sources{Policies: a.Policies})
	if err != nil {
		return nil, "", err
	}
	lock, ref, err := pinning.Guest(bundle.Cache{Dir: file.Own.Cache}, file.Path, ref, r.Policies, keys.Accept)
	return lock, ref.String(), err
}
