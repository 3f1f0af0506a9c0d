// Package pinning decides which bundles get into a recipe's lock. [Pull] updates
// the locks of whole recipes, and [Guest] pins one new guest. Either takes a
// bundle only if something vouches for its signer.
package pinning

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/text/textfile"
)

// Accept refuses a signer, or returns nil.
type Accept = func(signer bundle.Key) error

// Unpinned returns the test of a bundle for which no lock or policy speaks.
// named is the test of --key, or nil.
func Unpinned(ref bundle.Ref, named Accept) Accept {
	switch {
	case named != nil:
		return named
	case ref.Digest != "": // which covers the signer
		return func(bundle.Key) error { return nil }
	}
	return unknownSigner
}

// trustedSigner accepts a signer that the policies permit. If --key is given, it must
// name the signer. Otherwise a policy, the old pin or a digest must vouch for it.
func trustedSigner(use recipe.Use, under recipe.Policies, old *bundle.Pin, named Accept) Accept {
	return func(signer bundle.Key) error {
		switch byPolicy, err := use.Vouched(signer, under); {
		case err != nil:
			return err
		case named != nil:
			return named(signer)
		case byPolicy, old != nil && old.Signer == signer, old == nil && use.Ref.Digest != "":
			return nil
		case old != nil:
			return fmt.Errorf("it is signed by %s, and the lock pins %s; if its publisher confirms the new key, pass it with --key", signer, old.Signer)
		}
		return unknownSigner(signer)
	}
}

func unknownSigner(signer bundle.Key) error {
	return exit.Usagef("it is signed by %s, a key that you have not named; if its publisher confirms that key, pass it with --key", signer)
}

// Fetch returns a bundle: from the cache, if a digest pins it.
func Fetch(cache bundle.Cache, ref bundle.Ref, accept Accept) (*bundle.Bundle, error) {
	get := cache.Open
	if ref.Digest == "" {
		get = cache.Fetch
	}
	b, err := get(ref, accept)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	return b, nil
}

// Guest fetches a guest's bundle for the recipe at path. It returns the recipe's
// lock with it, unwritten, and a reference to the very bytes that were checked.
func Guest(cache bundle.Cache, path string, ref bundle.Ref, under recipe.Policies, named Accept) (_ bundle.Lock, pinned bundle.Ref, _ error) {
	lock, err := recipe.ReadLock(bundle.LockName(path))
	if err != nil {
		return nil, pinned, err
	}
	use := recipe.Use{Ref: ref, Kind: bundle.KindGuest}
	b, err := Fetch(cache, ref, trustedSigner(use, under, nil, named))
	if err != nil {
		return nil, pinned, err
	}
	pin, err := newPin(cache, use, b)
	if err != nil {
		return nil, pinned, fmt.Errorf("%s: %w", ref, err)
	}
	if old := lock.Nearest(ref); old != nil && old.Ref == ref && old.Digest != pin.Digest {
		uses, _ := recipe.Uses(path) // a recipe that does not load is refused later
		if names(uses, ref) {
			return nil, pinned, fmt.Errorf(`the recipe already has an older %s; run "bridle bundle pull" first`, ref)
		}
	}
	return append(slices.DeleteFunc(lock, func(old bundle.Pin) bool { return old.Ref == ref }), pin), ref.At(b.Digest), nil
}

func names(uses []recipe.Use, ref bundle.Ref) bool {
	return slices.ContainsFunc(uses, func(u recipe.Use) bool { return u.Ref == ref })
}

func newPin(cache bundle.Cache, use recipe.Use, b *bundle.Bundle) (bundle.Pin, error) {
	if err := recipe.CheckKind(b, use.Kind); err != nil {
		return bundle.Pin{}, exit.AsUsage(err)
	}
	terms, err := recipe.Terms(cache, use.Ref, b)
	return bundle.Pin{Ref: use.Ref, Digest: b.Digest, Signer: b.Signer, Terms: terms}, err
}

// Keys is the flag --key, which takes a public key or a file that holds one.
type Keys struct {
	// Accept tests a signer against the keys. It is nil if the flag was not given.
	Accept Accept
}

// AddTo adds the flag to a command, and has its keys read before that runs.
func (k *Keys) AddTo(cmd *cobra.Command) {
	given := cmd.Flags().StringArray("key", nil, "require the signature of this public `KEY`, or of the one in this file")
	cmd.PreRunE = func(*cobra.Command, []string) error { return k.read(*given) }
}

func (k *Keys) read(given []string) error {
	var keys []bundle.Key
	for _, text := range given {
		if !strings.HasPrefix(text, bundle.KeyPrefix) {
			data, err := ReadKeyFile(text)
			if err != nil {
				return err
			}
			text = textfile.Decode(data)
		}
		key, err := bundle.ParseKey(text)
		if err != nil {
			return exit.Usagef("--key: %w", err)
		}
		keys = append(keys, key)
	}
	if keys != nil {
		k.Accept = bundle.SignedBy("a key that --key gives", keys...)
	}
	return nil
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
	own, err := dirs.User()
	if err != nil {
		return nil, err
	}
	return Fetch(bundle.Cache{Dir: own.Cache}, ref, Unpinned(ref, keys.Accept))
}

// Pull is one update of some files' locks. [Pull.Fetch] writes none, so that the
// user can be asked before [Pull.Save].
type Pull struct {
	Cache bundle.Cache
	// Files are the recipes or policies, and Under the policies that bind them.
	Files []string
	Under recipe.Policies
	// Sources must load with the new locks.
	Sources recipe.Sources
	// Named is the test of --key, or nil.
	Named Accept
	// Only, unless it is zero, is the one bundle to update.
	Only bundle.Ref

	locks map[string]bundle.Lock
	// partial says that some other bundle is still unpinned, so that nothing can load yet.
	partial bool
}

// Update is what has become of one bundle.
type Update struct {
	Kind bundle.Kind
	// Old is nil for a bundle that was not pinned.
	Old *bundle.Pin
	New bundle.Pin
	// Changed names the files that differ, if the cache still has the old bundle.
	Changed []string
}

// Fetch finds what each reference is now.
func (p *Pull) Fetch() (updates []Update, _ error) {
	uses, err := p.uses()
	if err != nil {
		return nil, exit.AsUsage(err)
	}
	p.locks = map[string]bundle.Lock{}
	for _, use := range uses {
		if p.hasPin(use.Lock, use.Ref) {
			continue
		}
		lock, err := recipe.ReadLock(use.Lock)
		if err != nil {
			return nil, exit.Usagef("%s: %w", use.Ref, err)
		}
		old := lock.Nearest(use.Ref)
		if p.Only != (bundle.Ref{}) && use.Ref != p.Only {
			p.keep(use, old)
			continue
		}
		update, err := p.update(use, old)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", use.Ref, err)
		}
		updates = append(updates, update)
	}
	return updates, nil
}

func (p *Pull) uses() (uses []recipe.Use, _ error) {
	for _, file := range p.Files {
		found, err := recipe.Uses(file)
		if err != nil {
			return nil, err
		}
		uses = append(uses, found...)
	}
	switch files := strings.Join(p.Files, ", "); {
	case p.Only != (bundle.Ref{}) && !names(uses, p.Only):
		return nil, fmt.Errorf(`%s does not name %s; put it in extends or use "bridle guest add", or unpack it with --to DIR`, files, p.Only)
	case len(uses) == 0:
		return nil, fmt.Errorf(`%s names no bundle; put one in extends, as "oci://REGISTRY/NAME:TAG"`, files)
	}
	return uses, nil
}

// hasPin reports whether a new lock has its pin for ref.
func (p *Pull) hasPin(lock string, ref bundle.Ref) bool {
	return slices.ContainsFunc(p.locks[lock], func(pin bundle.Pin) bool { return pin.Ref == ref })
}

// keep carries over the pin of a bundle that is not to be updated.
func (p *Pull) keep(use recipe.Use, old *bundle.Pin) {
	if old != nil && old.Ref != p.Only && !p.hasPin(use.Lock, old.Ref) {
		p.locks[use.Lock] = append(p.locks[use.Lock], *old)
	}
	p.partial = p.partial || old == nil || old.Ref != use.Ref
}

func (p *Pull) update(use recipe.Use, old *bundle.Pin) (Update, error) {
	b, err := p.Cache.Fetch(use.Ref, trustedSigner(use, p.Under, old, p.Named))
	if err != nil {
		return Update{}, err
	}
	pin, err := newPin(p.Cache, use, b)
	if err != nil {
		return Update{}, err
	}
	p.locks[use.Lock] = append(p.locks[use.Lock], pin)
	return Update{Kind: b.Kind, Old: old, New: pin, Changed: p.changedFiles(old, b)}, nil
}

func (p *Pull) changedFiles(old *bundle.Pin, b *bundle.Bundle) (paths []string) {
	if old == nil {
		return nil
	}
	before, err := bundle.Cache{Dir: p.Cache.Dir, Offline: true}.Open(old.Ref.At(old.Digest))
	if err != nil {
		return nil
	}
	for _, f := range slices.Concat(before.Files, b.Files) {
		if !slices.Contains(before.Files, f) || !slices.Contains(b.Files, f) {
			paths = append(paths, f.Path)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// Save writes the locks, unless the files would then not load, and returns them by path.
func (p *Pull) Save() (_ map[string]bundle.Lock, err error) {
	for path, lock := range p.locks {
		undo, failed := recipe.WriteLock(path, lock)
		if failed != nil {
			return nil, failed
		}
		defer func() {
			if err != nil {
				err = errors.Join(err, undo())
			}
		}()
	}
	if !p.partial {
		if _, err := recipe.Load(p.Sources); err != nil {
			return nil, exit.Usagef("no lock was changed, as the recipe would not load: %w", err)
		}
	}
	return p.locks, nil
}
