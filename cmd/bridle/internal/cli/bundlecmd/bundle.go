// Package bundlecmd is "bridle bundle".
package bundlecmd

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/bundle"
)

type commands struct{ *app.App }

// Command returns "bridle bundle".
func Command(shared *app.App) *cobra.Command {
	a := commands{shared}
	cmd := &cobra.Command{
		Use:   "bundle",
		Short: "Sign, publish and pin recipes, policies and guests",
		Long: `A bundle is a recipe or a policy with its guests and tests, or one guest, signed and
kept in an OCI registry. REF is oci://REGISTRY/NAME:TAG or oci://REGISTRY/NAME@sha256:….
Logins are Docker's.`,
	}
	cmd.AddCommand(a.bundleKeygenCommand(), a.bundlePushCommand(), a.bundlePullCommand(), a.bundleVerifyCommand())
	return cmd
}

// optionalRef takes no argument, or a bundle's reference, which it stores in ref.
func optionalRef(ref *bundle.Ref) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 0 {
			*ref, err = bundle.ParseRef(args[0])
		}
		return errors.Join(app.TakesUpTo(1)(cmd, args), err)
	}
}

func (a commands) showBundle(b *bundle.Bundle) {
	rows := render.Table{render.Field("digest", b.Digest), render.Field("signer", string(b.Signer)), render.Field(string(b.Kind), b.Entry)}
	if needs := recipefile.SpellGrants(b.Needs); len(needs) > 0 {
		rows = append(rows, render.Warn.Field("needs", render.List(needs)))
	}
	for _, f := range b.Files {
		rows = append(rows, render.Field("file", fmt.Sprintf("%s (%s)", f.Path, humanize.IBytes(uint64(f.Size)))))
	}
	a.Stdout.Table("  ", rows...)
}

func (a commands) bundleKeygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "keygen NAME",
		Short:   "Make a signing key",
		Long:    "Write an Ed25519 private key to NAME.key and its public key to NAME.pub, and print the public one. It never overwrites a file.",
		Example: "  bridle bundle keygen ~/keys/acme",
		Args:    app.Takes("a name for the key's two files, such as acme"),
		RunE:    func(_ *cobra.Command, args []string) error { return a.keygen(strings.TrimSuffix(args[0], ".key")) },
	}
}

func (a commands) keygen(name string) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	private, public := name+".key", name+".pub"
	if err = wholefile.Create(public, []byte(bundle.PublicKey(key)+"\n"), 0o666); err == nil {
		if err = wholefile.Create(private, bundle.EncodePrivateKey(key), 0o600); err != nil {
			err = errors.Join(err, os.Remove(public))
		}
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrExist) {
		return exit.Usagef("%s exists already, and is left as it is; choose another name", failed.Path)
	} else if err != nil {
		return err
	}
	a.Stdout.Line(render.Plain, "%s", bundle.PublicKey(key))
	a.Stderr.Note("wrote %s and %s; the first has no passphrase, so keep it out of repositories and workspaces", private, public)
	return nil
}
