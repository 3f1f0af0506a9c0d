package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Resolver does what [Real] does, for many paths that share their folders. It looks
// at each name only once and misses later changes, so use it briefly and drop it.
// The zero value is ready.
type Resolver struct{ known map[string]resolved }

type resolved struct {
	path string
	err  error
	// missing says that there is nothing at path, and so nothing under it.
	missing bool
}

// Real returns what [Real] would.
func (r *Resolver) Real(path string) (string, error) {
	// On Windows, Real also replaces short names and corrects letter case.
	if runtime.GOOS == "windows" || !filepath.IsAbs(path) {
		return Real(path)
	}
	if r.known == nil {
		r.known = map[string]resolved{"/": {path: "/"}}
	}
	found := r.resolve(filepath.Clean(path))
	return found.path, found.err
}

func (r *Resolver) resolve(path string) resolved {
	found, known := r.known[path]
	if known {
		return found
	}
	found = r.resolve(filepath.Dir(path))
	if found.err != nil {
		return found
	}
	found.path = filepath.Join(found.path, filepath.Base(path))
	if !found.missing {
		_, err := os.Readlink(found.path)
		if err == nil {
			found.path, found.err = Real(found.path)
		}
		found.missing = errors.Is(err, fs.ErrNotExist)
	}
	r.known[path] = found
	return found
}
