package recipe

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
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

// ReadLock reads the lock at a path. One that is absent pins nothing.
func ReadLock(path string) (bundle.Lock, error) {
	data, err := location{path: path}.read(maxSize[KindLock])
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the lock %s: %w", path, err)
	}
	return bundle.ParseLock(path, data)
}

// lock reads the lock beside a recipe. One that is absent pins nothing.
func (b *builder) lock(recipe location) (_ bundle.Lock, name string, _ error) {
	file, err := recipe.sibling(bundle.LockName(filepath.Base(recipe.path)))
	if err != nil {
		return nil, "", err
	}
	if _, err := file.stat(); errors.Is(err, fs.ErrNotExist) && b.pins[filepath.ToSlash(file.name)] == "" {
		return nil, file.name, nil
	}
	c, err := b.read(file, KindLock)
	if err != nil {
		return nil, file.name, err
	}
	lock, err := bundle.ParseLock(c.name, c.data)
	return lock, file.name, err
}

// signed is a bundle that a file names or, with no signer, a guest's own file.
type signed struct {
	at     tomlfile.Place
	name   string
	signer bundle.Key
}

// keyList is the signing_keys at some place. Nil keys permit everything.
type keyList struct {
	keys []string
	at   tomlfile.Place
}

func (k keyList) checkSigner(signer bundle.Key) error {
	switch {
	case k.keys == nil || slices.Contains(k.keys, string(signer)):
		return nil
	case signer == "":
		return fmt.Errorf("it is not signed, and the policy permits only guests from bundles that its signing_keys signed (%s)", k.at)
	}
	return fmt.Errorf("it is signed by %s, which is not among the policy's signing_keys (%s)", signer, k.at)
}

func (k keyList) check(s signed) error {
	if err := k.checkSigner(s.signer); err != nil {
		return s.at.Errorf("%s: %w", s.name, err)
	}
	return nil
}

func (l *layer) keyList() keyList {
	if at := l.at.Key("policy", "signing_keys"); at.Exists() {
		return keyList{append([]string{}, l.Policy.SigningKeys...), at}
	}
	return keyList{}
}

func (p *Policy) keyList() keyList { return keyList{p.SigningKeys, p.keysAt} }

func checkKey(at tomlfile.Place, text string) error {
	if key, err := bundle.ParseKey(text); err != nil {
		return at.Errorf("an item of %q: %w", at.Path(), err)
	} else if string(key) != text {
		return at.Errorf("write this key as %q", key)
	}
	return nil
}

// pushSigningKeys applies the signing keys of a policy's file to all that it extends, whatever
// keys those files have, until restore is called.
func (b *builder) pushSigningKeys(l *layer) (restore func()) {
	before := b.signingKeys
	if b.policy != nil {
		b.signingKeys = append(slices.Clip(before), l.keyList())
	}
	return func() { b.signingKeys = before }
}

// checkSigningKeys checks a bundle or a guest's file against the signing keys known so far.
func (b *builder) checkSigningKeys(s signed) error {
	var lists []keyList
	if s.signer != "" {
		lists = slices.Clone(b.signingKeys)
	}
	for _, p := range b.recipe.Policies {
		lists = append(lists, p.keyList())
	}
	for _, list := range lists {
		if err := list.check(s); err != nil {
			return err
		}
	}
	if b.policy != nil {
		b.policy.signed = append(b.policy.signed, s)
	}
	return nil
}

// checkSigned checks what a policy names, and what earlier policies name, against
// its final signing keys. Only its own guests' files need no signature.
func (p *Policy) checkSigned(earlier Policies) error {
	all := slices.DeleteFunc(slices.Clone(p.signed), func(s signed) bool { return s.signer == "" })
	for _, other := range earlier {
		all = append(all, other.signed...)
	}
	for _, s := range all {
		if err := p.keyList().check(s); err != nil {
			return err
		}
	}
	return nil
}

var errNotPolicy = errors.New("[policy] belongs in a policy file")

// Parts returns the paths of a recipe or a policy, and of every file and folder
// on the disk that it names. It fails if the recipe does not load.
func Parts(path string) (paths []string, _ error) {
	file, err := locate(nil, path)
	if err != nil {
		return nil, err
	}
	r, err := loadAlone(newReader(bundle.Cache{}), file)
	if err != nil {
		return nil, err
	}
	for _, f := range r.Files {
		if f.Path != "" {
			paths = append(paths, f.Path)
		}
	}
	return append(paths, r.skillPaths()...), nil
}

func (r *Recipe) skillPaths() (paths []string) {
	for _, dir := range r.SkillDirs {
		if dir.FS == nil {
			paths = append(paths, dir.Path)
		}
	}
	for _, a := range r.Agents {
		paths = append(paths, a.Recipe.skillPaths()...)
	}
	return paths
}

// CheckBundle says why a bundle's recipe would not load for those who pull it.
func CheckBundle(ref bundle.Ref, b *bundle.Bundle) error {
	r, entry := newReader(bundle.Cache{}), entryOf(ref, b)
	entry.root, entry.name = "", b.Entry
	loaded, err := loadAlone(r, entry)
	if err != nil {
		return err
	}
	for _, p := range loaded.Policies {
		if err := p.keyList().checkSigner(b.Signer); err != nil {
			return fmt.Errorf("%s would refuse its own bundle: %w", b.Entry, err)
		}
	}
	_, err = termsOf(r, ref, b)
	return err
}

// loadAlone reads a file and all that it names: as a policy if it has to be one.
func loadAlone(r *reader, file location) (*Recipe, error) {
	b := newBuilder(r)
	err := b.readAll(file)
	if errors.Is(err, errNotPolicy) {
		b = newBuilder(r)
		err = b.addPolicy(file)
	}
	return &b.recipe, err
}

// Use is a bundle that a file on the disk names.
type Use struct {
	Ref  bundle.Ref
	Kind bundle.Kind
	// Lock is the path of that file's lock, which need not exist.
	Lock string

	// keys are those of a policy's file that is, or extends, that file.
	keys keyList
}

// Vouched says whether a signer may sign the bundle under some policies. If it
// may, vouched says whether that is because one of them names the signer.
func (u Use) Vouched(signer bundle.Key, under Policies) (vouched bool, _ error) {
	lists := []keyList{u.keys}
	for _, p := range under {
		lists = append(lists, p.keyList())
	}
	for _, list := range lists {
		if err := list.checkSigner(signer); err != nil {
			return false, err
		}
		vouched = vouched || list.keys != nil
	}
	return vouched, nil
}

// Uses lists the bundles that a recipe or a policy names, also through its
// sub-agents and the files that it extends. It opens none of them.
func Uses(path string) ([]Use, error) {
	w := &useFinder{builder: newBuilder(newReader(bundle.Cache{Offline: true}))}
	file, err := locate(nil, path)
	if err != nil {
		return nil, err
	}
	c, err := w.read(file, KindRecipe)
	if err == nil {
		err = w.visit(c, keyList{})
	}
	return w.uses, err
}

// useFinder visits the recipe files on the disk that one file leads to.
type useFinder struct {
	*builder
	uses []Use
}

func (w *useFinder) visit(c *content, keys keyList) error {
	if w.merged[c.id] {
		return nil
	}
	w.merged[c.id] = true
	l, err := decode(c)
	if err != nil {
		return err
	}
	if keys.keys == nil {
		keys = l.keyList()
	}
	var errs []error
	use := func(at tomlfile.Place, name string, kind bundle.Kind) {
		ref, err := bundle.ParseRef(name)
		if err != nil {
			errs = append(errs, at.Errorf("%w", err))
		}
		w.uses = append(w.uses, Use{ref, kind, bundle.LockName(c.path), keys})
	}
	follow := func(at tomlfile.Place, name string) {
		next, err := w.readNamed(l, at, name, KindRecipe)
		if err == nil {
			err = w.visit(next, keys)
		}
		errs = append(errs, err)
	}
	for i, name := range l.Extends {
		if at := l.at.Key("extends").Index(i); bundle.IsRef(name) {
			use(at, name, bundle.KindRecipe)
		} else {
			follow(at, name)
		}
	}
	for i, g := range l.Guests {
		if bundle.IsRef(g.Source) {
			use(l.at.Key("guest").Index(i).Key("source"), g.Source, bundle.KindGuest)
		}
	}
	for i, a := range l.Agents {
		follow(l.at.Key("agent").Index(i).Key("recipe"), a.Recipe)
	}
	return errors.Join(errs...)
}
