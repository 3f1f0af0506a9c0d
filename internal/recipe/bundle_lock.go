package recipe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/bundle"
)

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

// WriteLock replaces a lock in one step. A new one is readable by all, as a
// machine's policy must be.
func WriteLock(path string, lock bundle.Lock) (undo func() error, _ error) {
	old, missing := os.ReadFile(path)
	data := lock.Encode()
	if missing == nil && slices.Equal(old, data) {
		return func() error { return nil }, nil
	}
	if err := wholefile.Save(path, data); err != nil {
		return nil, fmt.Errorf("cannot write the lock %s: %w", path, err)
	}
	if missing != nil {
		return func() error { return os.Remove(path) }, os.Chmod(path, 0o644)
	}
	return func() error { return wholefile.Save(path, old) }, nil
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
