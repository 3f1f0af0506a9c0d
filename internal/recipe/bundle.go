package recipe

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// Bundle is a bundle that a recipe was made from.
type Bundle struct {
	// Ref always has the digest.
	Ref    bundle.Ref
	Signer bundle.Key
}

// extended reads one entry of a layer's extends.
func (b *builder) extended(l *layer, at tomlfile.Place, name string) (*content, error) {
	if bundle.IsRef(name) {
		return b.readBundled(l, at, name, bundle.KindRecipe)
	}
	return b.readNamed(l, at, name, KindRecipe)
}

// guestCode reads the file or the bundle that is a guest's source.
func (b *builder) guestCode(l *layer, at tomlfile.Place, source string) (*content, error) {
	if bundle.IsRef(source) {
		return b.readBundled(l, at, source, bundle.KindGuest)
	}
	if l.file.bundle == nil {
		if err := b.checkSigningKeys(signed{at: at, name: source}); err != nil {
			return nil, err
		}
	}
	return b.readNamed(l, at, source, KindGuest)
}

// readBundled reads the entry of a bundle that a layer names. It looks no tag
// up: the reference's digest or the layer's lock says which bytes are meant.
func (b *builder) readBundled(l *layer, at tomlfile.Place, name string, kind bundle.Kind) (*content, error) {
	ref, err := bundle.ParseRef(name)
	if err != nil {
		return nil, at.Errorf("%w", err)
	}
	lock, lockName, err := b.lock(l.file)
	if err != nil {
		return nil, err
	}
	pin := lock.Nearest(ref)
	if ref.Digest == "" {
		if pin == nil || pin.Ref != ref {
			return nil, at.Errorf("%s does not pin %s; %s", lockName, name, b.pullAdvice(l))
		}
		ref.Digest = pin.Digest
	}
	// A lock within a bundle is its publisher's, and the user's own covers it.
	if l.file.bundle != nil {
		pin = nil
	}
	var refused error
	opened, err := b.reader.open(ref, func(signer bundle.Key) error {
		refused = b.checkSigningKeys(signed{at, name, signer})
		if refused != nil || pin == nil {
			return refused
		}
		return bundle.SignedBy("the key that "+lockName+" pins", pin.Signer)(signer)
	})
	if err == nil {
		err = CheckKind(opened, kind)
	}
	if refused != nil {
		return nil, refused
	} else if err != nil {
		return nil, at.Errorf("%s: %w", name, err)
	}
	if pin != nil {
		terms, err := termsOf(b.reader, ref, opened)
		if err != nil {
			return nil, err
		}
		if changes := slices.DeleteFunc(Compare(pin.Terms, terms), func(c Change) bool { return !c.Loosens }); len(changes) > 0 {
			return nil, at.Errorf("%s is looser than %s records (%s); to review that, %s", name, lockName, changes[0], b.pullAdvice(l))
		}
	}
	if used := (Bundle{ref, opened.Signer}); b.pins == nil && !slices.Contains(b.reader.used, used) {
		b.reader.used = append(b.reader.used, used)
	}
	if kind == bundle.KindGuest {
		return b.read(entryOf(ref, opened), KindGuest)
	}
	return b.read(entryOf(ref, opened), KindRecipe)
}

// pullAdvice names the command that pins a layer's bundles.
func (b *builder) pullAdvice(l *layer) string {
	if b.policy != nil && l.file.bundle == nil {
		return fmt.Sprintf(`run "bridle bundle pull --policy %s"`, l.file.name)
	}
	return `run "bridle bundle pull"`
}

// CheckKind says what to do with a bundle that is not of the kind wanted.
func CheckKind(b *bundle.Bundle, want bundle.Kind) error {
	switch b.Kind {
	case want:
		return nil
	case bundle.KindGuest:
		return errors.New("it holds a guest; name it as the source of a [[guest]]")
	}
	return errors.New("it holds a recipe; name it in extends")
}

// open verifies each bundle once in a load, and its signer at each use.
func (r *reader) open(ref bundle.Ref, accept func(bundle.Key) error) (*bundle.Bundle, error) {
	if b := r.bundles[ref.Digest]; b != nil {
		return b, accept(b.Signer)
	}
	if r.cache.Dir == "" {
		own, err := dirs.User()
		if err != nil {
			return nil, err
		}
		r.cache.Dir = own.Cache
	}
	b, err := r.cache.Open(ref, accept)
	r.bundles[ref.Digest] = b
	return b, err
}

func entryOf(ref bundle.Ref, b *bundle.Bundle) location {
	root := fmt.Sprintf("%s@%.12s/", ref.Name(), strings.TrimPrefix(b.Digest, "sha256:"))
	return location{fsys: b.FS(), path: b.Entry, name: root + b.Entry, root: root, bundle: b}
}

// digest spares a second pass over what a bundle has verified.
func (l location) digest(data []byte) string {
	if l.bundle == nil {
		return digest(data)
	}
	i := slices.IndexFunc(l.bundle.Files, func(f bundle.File) bool { return f.Path == l.path })
	return strings.TrimPrefix(l.bundle.Files[i].Digest, "sha256:")
}
