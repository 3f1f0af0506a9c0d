package cli

import (
	"crypto/ed25519"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/bundle"
)

func (a *app) bundleKeygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "keygen NAME",
		Short:   "Make a signing key",
		Long:    "Write an Ed25519 private key to NAME.key and its public key to NAME.pub, and print the public one. It never overwrites a file.",
		Example: "  bridle bundle keygen ~/keys/acme",
		Args:    takes("a name for the key's two files, such as acme"),
		RunE:    func(_ *cobra.Command, args []string) error { return a.keygen(strings.TrimSuffix(args[0], ".key")) },
	}
}

func (a *app) keygen(name string) error {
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
	a.stdout.line(render.Plain, "%s", bundle.PublicKey(key))
	a.stderr.note("wrote %s and %s; the first has no passphrase, so keep it out of repositories and workspaces", private, public)
	return nil
}
