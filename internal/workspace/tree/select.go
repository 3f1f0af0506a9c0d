package tree

import (
	"context"
	"maps"
	"slices"
)

// selection is the entries under a folder that pass a test, by their paths from it.
type selection struct {
	match func(path string) bool
	paths map[string]struct{}
}

// RefreshNames takes in the names that have come and gone. With no watcher, that costs
// a look at each folder, but not at each file. It fails if the root may not be listed.
func (t *Tree) RefreshNames(ctx context.Context) error {
	if err := t.lockUnlessDone(ctx); err != nil {
		return err
	}
	defer t.unlock()
	return t.refresh(ctx, namesOnly)
}

// Selected is what [Tree.Select] found under a folder, by sorted paths from that folder.
type Selected struct {
	Matches []string
	// Unlisted are the folders that may not be listed, whether they match or not.
	Unlisted []string
}

// Select returns the entries under dir that match, as of the last refresh. It reports false
// if that did not list dir. The tree keeps the result up to date under key, and asks match
// only about new paths. So match must depend on nothing but its path and what key stands for.
func (t *Tree) Select(dir, key string, match func(path string) bool) (Selected, bool) {
	t.lock()
	defer t.unlock()
	n := t.find(clean(dir))
	if n == nil || n.folder == nil || !n.folder.isCurrent() {
		return Selected{}, false
	}
	f := n.folder
	if f.selections[key] == nil {
		s := &selection{match, map[string]struct{}{}}
		f.each(func(in *folder, n *node) bool {
			s.update(f.relative(in.join(n.name)), added)
			return true
		})
		if f.selections == nil {
			f.selections = map[string]*selection{}
		}
		f.selections[key] = s
	}
	found := Selected{Matches: slices.Sorted(maps.Keys(f.selections[key].paths))}
	for unlisted := range t.unlisted {
		if f.holds(unlisted) {
			found.Unlisted = append(found.Unlisted, f.relative(unlisted.path))
		}
	}
	slices.Sort(found.Unlisted)
	return found, true
}

func (s *selection) update(path string, c change) {
	if c == removed {
		delete(s.paths, path)
	} else if s.match(path) {
		s.paths[path] = struct{}{}
	}
}

// reselect tells the selections at and above f of a name that has come or gone.
func (f *folder) reselect(name string, c change) {
	for at := f; at != nil; at = at.parent {
		for _, s := range at.selections {
			s.update(at.relative(f.join(name)), c)
		}
	}
}

// relative returns the path from f of something under it.
func (f *folder) relative(path string) string {
	if f.path == "" {
		return path
	}
	return path[len(f.path)+1:]
}

// isCurrent reports whether the last refresh could list f, and all the folders above it.
func (f *folder) isCurrent() bool { return f == nil || !f.unlisted && f.parent.isCurrent() }

func (f *folder) holds(other *folder) bool {
	for other != nil && other != f {
		other = other.parent
	}
	return other == f
}
