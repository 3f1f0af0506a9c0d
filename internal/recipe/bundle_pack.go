package recipe

import (
	"errors"
	"fmt"

	"github.com/bridle/bridle/internal/recipe/bundle"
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
