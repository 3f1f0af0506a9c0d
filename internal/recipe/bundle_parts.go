package recipe

import (
	"errors"
	"fmt"

	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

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
