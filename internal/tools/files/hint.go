package files

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/text/suggest"
)

// hint suggests a path that exists, and that the rules allow reading, for one
// that does not exist. It returns a sentence with a space before it, or "".
func (t target) hint() string {
	w := t.rules.Workspace
	candidates := []string{t.respell(t.Real)}
	if rel, err := filepath.Rel(w.Dir, t.Real); err == nil {
		candidates = append(candidates, filepath.Join(w.Root, rel))
	}
	for _, candidate := range candidates {
		near, err := resolve(t.rules, candidate)
		if candidate == "" || err != nil || !allowed(t.rules, near.Effects(abi.Read)) {
			continue
		}
		if file, dir, err := near.open(); err == nil {
			if dir != nil {
				dir.Close()
			} else {
				file.Close()
			}
			return fmt.Sprintf(" Did you mean %s?", near)
		}
	}
	return ""
}

// respell replaces each missing part of a real path with the nearest readable
// name in its folder. It returns "" if a part has none.
func (t target) respell(path string) string {
	w := t.rules.Workspace
	if path == w.Root || path == filepath.Dir(path) {
		return path
	}
	parent, name := t.respell(filepath.Dir(path)), filepath.Base(path)
	if parent == "" {
		return ""
	}
	dir, err := w.OpenDir(parent, false)
	if err != nil {
		return ""
	}
	defer dir.Close()
	if _, err := dir.Lstat(name); err == nil {
		return filepath.Join(parent, name)
	}
	entries, _ := fs.ReadDir(dir.FS(), ".") // a folder that cannot be listed gives no hint
	var names []string
	for _, entry := range entries {
		if allowed(t.rules, []abi.Effect{{Kind: abi.Read, Path: w.Name(filepath.Join(parent, entry.Name()))}}) {
			names = append(names, entry.Name())
		}
	}
	if near := suggest.Nearest(name, names); near != "" {
		return filepath.Join(parent, near)
	}
	if i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(stem(other), stem(name)) }); i >= 0 {
		return filepath.Join(parent, names[i])
	}
	return ""
}

// stem is a name without its extension.
func stem(name string) string {
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		return name[:dot]
	}
	return name
}
