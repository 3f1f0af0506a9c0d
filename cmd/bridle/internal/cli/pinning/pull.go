package pinning

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
)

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
