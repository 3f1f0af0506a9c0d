package bundle

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/BurntSushi/toml"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

const lockVersion = 1

// Lock pins the bundles that one recipe file names.
type Lock []Pin

// Pin is what the user agreed to for one reference.
type Pin struct {
	Ref    Ref
	Digest string
	Signer Key
	// Terms are the bundle's grants, rules and settings, each as "KEY = VALUE".
	Terms []string
}

// LockName returns the name of a recipe file's lock.
func LockName(recipe string) string { return strings.TrimSuffix(recipe, ".toml") + ".lock" }

// ParseLock reads a lock file.
func ParseLock(name string, data []byte) (lock Lock, _ error) {
	var stored struct {
		Version int `toml:"version"`
		Bundles []struct {
			Ref    string   `toml:"ref"`
			Digest string   `toml:"digest"`
			Signer string   `toml:"signer"`
			Terms  []string `toml:"terms"`
		} `toml:"bundle"`
	}
	const advice = `restore the file, or delete it and run "bridle bundle pull"`
	file, err := tomlfile.DecodeVersioned(name, data, lockVersion, &stored)
	switch {
	case errors.Is(err, tomlfile.ErrNewer):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w; %s", err, advice)
	case stored.Version != lockVersion:
		return nil, fmt.Errorf("%s: it is not a lock of Bridle's; %s", name, advice)
	}
	seen := map[Ref]bool{}
	for i, entry := range stored.Bundles {
		ref, err := ParseRef(entry.Ref)
		pin := Pin{ref, entry.Digest, Key(entry.Signer), entry.Terms}
		if err != nil || !isDigest(pin.Digest) || pin.Signer.bytes() == nil || seen[ref] {
			return nil, file.Key("bundle").Index(i).Errorf("a bundle needs a ref of its own, a digest and a signer; %s", advice)
		}
		lock = append(lock, pin)
		seen[ref] = true
	}
	return lock, nil
}

// Nearest returns the pin of ref, or else that of another version of the same
// bundle, or else nil.
func (l Lock) Nearest(ref Ref) (nearest *Pin) {
	for i, pin := range l {
		if pin.Ref == ref {
			return &l[i]
		} else if nearest == nil && pin.Ref.Name() == ref.Name() {
			nearest = &l[i]
		}
	}
	return nearest
}

// Encode returns the lock file, with a line for each term so that a change is
// easy to review.
func (l Lock) Encode() []byte {
	text := fmt.Appendf(nil, "# Written by \"bridle bundle pull\". Keep it with the recipe.\nversion = %d\n", lockVersion)
	for _, pin := range slices.SortedFunc(slices.Values(l), func(a, b Pin) int { return strings.Compare(a.Ref.String(), b.Ref.String()) }) {
		text = fmt.Appendf(text, "\n[[bundle]]\nref = %q\ndigest = %q\nsigner = %q\nterms = [\n", pin.Ref, pin.Digest, pin.Signer)
		for _, term := range pin.Terms {
			text = fmt.Appendf(text, "  %s,\n", quote(term))
		}
		text = append(text, "]\n"...)
	}
	return text
}

func quote(term string) string {
	if !strings.ContainsFunc(term, func(r rune) bool { return r == '\'' || !unicode.IsPrint(r) }) {
		return "'" + term + "'"
	}
	line, _ := toml.Marshal(map[string]string{"t": term}) // a string always encodes
	return strings.TrimSpace(strings.TrimPrefix(string(line), "t = "))
}
