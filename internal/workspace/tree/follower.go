package tree

import (
	"context"
	"slices"
	"strings"
)

// Follower is one consumer's place in a tree's changes.
type Follower struct {
	tree *Tree
	// changed has the paths to report, and whether each was there at the last Next.
	// It is nil before the first.
	changed map[string]bool
}

// Follow returns a follower that has seen nothing yet.
func (t *Tree) Follow() *Follower { return &Follower{tree: t} }

// Next refreshes the tree. It returns, sorted by path, each entry that may have changed
// since the last Next that succeeded. The first returns all. What lay under a folder
// that has gone is gone too. It fails if the root may not be listed.
func (f *Follower) Next(ctx context.Context) ([]Entry, error) {
	t := f.tree
	if err := t.lockUnlessDone(ctx); err != nil {
		return nil, err
	}
	defer t.unlock()
	if err := t.refresh(ctx, namesAndStats); err != nil {
		return nil, err
	}
	t.shared.Lock()
	defer t.shared.Unlock()
	entries := make([]Entry, 0, len(f.changed))
	if f.changed == nil && t.top.folder != nil {
		entries = slices.Grow(entries, t.entries)
		t.top.folder.each(func(in *folder, n *node) bool {
			entries = append(entries, n.entry(in.join(n.name)))
			return true
		})
	}
	for path := range f.changed {
		if n := t.find(path); n != nil {
			entries = append(entries, n.entry(path))
		} else {
			entries = append(entries, Entry{Path: path, Gone: true})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	f.changed = map[string]bool{}
	t.followers[f] = struct{}{}
	return entries, nil
}

// Close ends the keeping of changes for f. It waits for no refresh.
func (f *Follower) Close() {
	f.tree.shared.Lock()
	defer f.tree.shared.Unlock()
	delete(f.tree.followers, f)
	f.changed = nil
}

type change int

const (
	added change = iota
	modified
	removed
)

// report tells the followers and selections of a change to a name in a folder. The caller holds t.shared.
func (t *Tree) report(in *folder, name string, c change) {
	switch c {
	case added:
		t.entries++
		in.reselect(name, c)
	case removed:
		t.entries--
		in.reselect(name, c)
	case modified:
	}
	if len(t.followers) == 0 {
		return
	}
	path := in.join(name)
	for f := range t.followers {
		wasThere, noted := f.changed[path]
		switch {
		case !noted:
			f.changed[path] = c != added
		case c == removed && !wasThere:
			delete(f.changed, path)
		}
	}
}
