package bundlecmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/guestcmd"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/pinning"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/cases"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/bundle/registry"
)

type pushFlags struct {
	key             string
	include, config []string
}

func (a commands) bundlePushCommand() *cobra.Command {
	var f pushFlags
	cmd := &cobra.Command{
		Use:   "push FILE REF",
		Short: "Sign a recipe, a policy or a guest, and publish it",
		Long: `FILE is a recipe or a policy, or a guest: FILE.wasm, FILE.js or a guest's folder.
A recipe goes with every file that it names and with its tests, and nothing else
in its folder does unless --include names it.`,
		Example: "  bridle bundle push policy.toml oci://registry.example.com/acme/policy:v1 --key ~/keys/acme.key",
		Args:    app.Takes("the recipe, policy or guest to publish", "where to publish it: oci://REGISTRY/NAME:TAG"),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.push(cmd.Context(), args[0], args[1], f) },
	}
	cmd.Flags().StringVar(&f.key, "key", "", "sign with the private key in `FILE`")
	cmd.Flags().StringArrayVar(&f.include, "include", nil, "also publish this file or folder, at a `PATH` within the folder of FILE")
	cmd.Flags().StringArrayVar(&f.config, "set", nil, "load a lone guest with `KEY=VALUE` in its config, to learn what it needs")
	return cmd
}

func (a commands) push(ctx context.Context, file, to string, f pushFlags) error {
	ref, err := bundle.ParseRef(to)
	switch {
	case err != nil:
		return exit.AsUsage(err)
	case ref.Digest != "":
		return exit.Usagef("a bundle is pushed to a tag, as in %s:v1; its digest follows from its files", ref.Name())
	case f.key == "":
		return exit.Usagef(`every bundle is signed, so this needs --key FILE; "bridle bundle keygen NAME" makes a key`)
	}
	pem, err := pinning.ReadKeyFile(f.key)
	if err != nil {
		return err
	}
	key, err := bundle.ParsePrivateKey(pem)
	if err != nil {
		return exit.Usagef("%s: %w", f.key, err)
	}
	draft, err := a.draft(ctx, file, f)
	if err != nil {
		return exit.AsUsage(err)
	}
	b, err := draft.Sign(key)
	if err == nil && b.Kind == bundle.KindRecipe {
		err = recipe.CheckBundle(ref, b)
	}
	if err != nil {
		return exit.Usagef("%s cannot be a bundle: %w", file, err)
	}
	if err := registry.New(ctx).Push(ref, b); err != nil {
		return err
	}
	a.Stdout.Done("pushed %s", ref)
	a.showBundle(b)
	return nil
}

func (a commands) draft(ctx context.Context, file string, f pushFlags) (d bundle.Draft, err error) {
	var parts []string
	if !strings.EqualFold(filepath.Ext(file), ".toml") {
		if _, err := os.Stat(file); err != nil {
			return d, fmt.Errorf("cannot publish %s, which must be a recipe, a policy or a guest on the disk: %w", file, err)
		}
		file, d.Needs, err = guestcmd.Needs(ctx, a.App, file, f.config)
		if err != nil {
			return d, err
		}
		d.Kind = bundle.KindGuest
	} else {
		parts, err = recipe.Parts(file)
		if err != nil {
			return d, err
		}
		parts, d.Kind = append(parts, cases.Find(filepath.Dir(file))...), bundle.KindRecipe
	}
	d.Entry = filepath.Base(file)
	d.Files, err = bundle.Collect(filepath.Dir(file), slices.Concat([]string{file}, parts, f.include))
	return d, err
}
