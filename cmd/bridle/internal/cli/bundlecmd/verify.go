package bundlecmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/pinning"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
)

func (a commands) bundleVerifyCommand() *cobra.Command {
	var keys pinning.Keys
	var ref bundle.Ref
	cmd := &cobra.Command{
		Use:   "verify [REF]",
		Short: "Check every byte and the signature of a bundle, or of those in use",
		Long: `With REF, download that bundle afresh and check it; nothing is kept. Without, check
the cached bundles that a run would use against their locks and the policy, with no network.`,
		Args:              optionalRef(&ref),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.verifyInUse(keys)
			}
			return a.verifyRef(ref, keys)
		},
	}
	keys.AddTo(cmd)
	a.JSONFlag(cmd, "one JSON object for each bundle")
	return cmd
}

// verifiedBundle has a reference with the digest in it.
type verifiedBundle struct {
	Ref    string     `json:"ref"`
	Signer bundle.Key `json:"signer"`
}

func (a commands) verifyRef(ref bundle.Ref, keys pinning.Keys) error {
	b, err := bundle.Read(bundle.Registries, ref, pinning.Unpinned(ref, keys.Accept))
	if err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	if a.JSON {
		return render.JSON(a.Stdout, verifiedBundle{ref.At(b.Digest).String(), b.Signer})
	}
	a.Stdout.Done("verified %s", ref)
	a.showBundle(b)
	return nil
}

func (a commands) verifyInUse(keys pinning.Keys) error {
	bundles, err := a.bundlesInUse(keys, true)
	switch {
	case err != nil:
		return err
	case len(bundles) == 0:
		return exit.Usagef("no bundle is in use here, so nothing was verified; name one, as oci://REGISTRY/NAME:TAG")
	case a.JSON:
		return render.PrintEach(a.Stdout, bundles)
	}
	a.showVerified(bundles)
	return nil
}

// bundlesInUse loads the recipe as a run would, which verifies its bundles.
func (a commands) bundlesInUse(keys pinning.Keys, offline bool) (bundles []verifiedBundle, _ error) {
	s, err := a.FindSite()
	if err != nil {
		return nil, err
	}
	sources := a.Sources(s)
	sources.Bundles.Offline = offline
	r, err := recipe.Load(sources)
	if err != nil {
		return nil, err
	}
	a.Stderr.Warn(r.Warnings...)
	for _, b := range r.Bundles {
		if keys.Accept != nil {
			if err := keys.Accept(b.Signer); err != nil {
				return nil, fmt.Errorf("%s: %w", b.Ref, err)
			}
		}
		bundles = append(bundles, verifiedBundle{b.Ref.String(), b.Signer})
	}
	return bundles, nil
}

func (a commands) showVerified(bundles []verifiedBundle) {
	for _, b := range bundles {
		a.Stdout.Done("verified %s", b.Ref)
		a.Stdout.Table("  ", render.Field("signer", string(b.Signer)))
	}
}
