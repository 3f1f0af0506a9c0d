package pinning

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/text/textfile"
)

// Keys is the flag --key, which takes a key or a file that holds one.
type Keys []string

func (k *Keys) AddTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar((*[]string)(k), "key", nil, "require the signature of this public `KEY`, or of the one in this file")
}

// Accept returns the test of a signer, or nil if the flag was not given.
func (k Keys) Accept() (Accept, error) {
	if len(k) == 0 {
		return nil, nil
	}
	var keys []bundle.Key
	for _, text := range k {
		if !strings.HasPrefix(text, bundle.KeyPrefix) {
			data, err := ReadKeyFile(text)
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

// ReadKeyFile also reads a pipe, so that a key need never be on the disk.
func ReadKeyFile(path string) ([]byte, error) {
	if strings.Contains(path, "-----BEGIN") {
		return nil, exit.Usagef("--key takes the name of a key's file, not its content")
	}
	data, err := wholefile.Read(path, maxKeyFile)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, exit.Usagef("--key: cannot read %s: %w", path, failed.Err)
	}
	return data, err
}

// FetchUnpinned returns a bundle that the command line names, and no lock pins.
func FetchUnpinned(ref bundle.Ref, keys Keys) (*bundle.Bundle, error) {
	named, err := keys.Accept()
	if err != nil {
		return nil, err
	}
	own, err := dirs.User()
	if err != nil {
		return nil, err
	}
	return Fetch(bundle.Cache{Dir: own.Cache}, ref, Unpinned(ref, named))
}
