package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/pinning"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/bundle/registry"
	"github.com/bridle/bridle/internal/text/textfile"
)

func (a *app) bundleCommand() *cobra.Command {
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

// reachRegistries lets every command fetch the bundles that a recipe pins.
func reachRegistries(ctx context.Context) { bundle.Registries = registry.New(ctx) }

// optionalRef takes no argument, or a bundle's reference.
func optionalRef(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	_, err := bundle.ParseRef(args[0])
	return errors.Join(takesUpTo(1)(cmd, args), err)
}

// publicKeys is the flag --key, which takes a key or a file that holds one.
type publicKeys []string

func (k *publicKeys) addTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar((*[]string)(k), "key", nil, "require the signature of this public `KEY`, or of the one in this file")
}

// accept returns the test of a signer, or nil if the flag was not given.
func (k publicKeys) accept() (pinning.Accept, error) {
	if len(k) == 0 {
		return nil, nil
	}
	var keys []bundle.Key
	for _, text := range k {
		if !strings.HasPrefix(text, bundle.KeyPrefix) {
			data, err := readKeyFile(text)
			if err != nil {
				return nil, err
			}
			text = textfile.Decode(data)
		}
		key, err := bundle.ParseKey(text)
		if err != nil {
			return nil, exit.Usagef("--key: %w", err)
		}
		keys = append(keys, key)
	}
	return bundle.SignedBy("a key that --key gives", keys...), nil
}

const maxKeyFile = 64 << 10

// readKeyFile also reads a pipe, so that a key need never be on the disk.
func readKeyFile(path string) ([]byte, error) {
	if strings.Contains(path, "-----BEGIN") {
		return nil, exit.Usagef("--key takes the name of a key's file, not its content")
	}
	data, err := wholefile.Read(path, maxKeyFile)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, exit.Usagef("--key: cannot read %s: %w", path, failed.Err)
	}
	return data, err
}

// fetchBundle returns a bundle that the command line names, and no lock pins.
func fetchBundle(ref bundle.Ref, keys publicKeys) (*bundle.Bundle, error) {
	named, err := keys.accept()
	if err != nil {
		return nil, err
	}
	own, err := dirs.User()
	if err != nil {
		return nil, err
	}
	return pinning.Fetch(bundle.Cache{Dir: own.Cache}, ref, pinning.Unpinned(ref, named))
}

func (a *app) showBundle(b *bundle.Bundle) {
	rows := [][]cell{{quiet("digest"), plain(b.Digest)}, {quiet("signer"), plain(string(b.Signer))}, {quiet(string(b.Kind)), plain(b.Entry)}}
	if needs := recipefile.SpellGrants(b.Needs); len(needs) > 0 {
		rows = append(rows, []cell{quiet("needs"), {render.Warn, list(needs)}})
	}
	for _, f := range b.Files {
		rows = append(rows, []cell{quiet("file"), plain(fmt.Sprintf("%s (%s)", f.Path, humanize.IBytes(uint64(f.Size))))})
	}
	a.stdout.table("  ", rows...)
}
