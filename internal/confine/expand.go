package confine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/tree"
)

// accessGlob is a rule's glob, and the access to what it matches.
type accessGlob struct {
	rule.Glob
	access access
}

func withAccess(a access, globs []rule.Glob) (all []accessGlob) {
	for _, g := range globs {
		all = append(all, accessGlob{g, a})
	}
	return all
}

// dottedName splits a glob for **/.NAME or **/.NAME/REST.
func (g accessGlob) dottedName() (name, rest string, ok bool) {
	name, rest, _ = strings.Cut(strings.TrimPrefix(g.Rest, "**/"), "/")
	return name, rest, strings.HasPrefix(g.Rest, "**/.") && doublestar.ValidatePattern(name) // the slash may stand in braces
}

// among narrows a glob that has a dotted name to those of the given paths that end in it.
func (g accessGlob) among(paths []string) (narrowed []accessGlob) {
	name, rest, _ := g.dottedName()
	for _, found := range paths {
		if doublestar.MatchUnvalidated(name, path.Base(found)) {
			narrowed = append(narrowed, accessGlob{rule.Glob{Base: found, Rest: rest}, g.access})
		}
	}
	return narrowed
}

// matches takes an entry's path from the base, and its name.
func (g accessGlob) matches(rest, name string) bool {
	// Most patterns are a name at any depth, and need only the name.
	if pattern, ok := strings.CutPrefix(g.Rest, "**/"); ok && !strings.Contains(pattern, "/") {
		return doublestar.MatchUnvalidated(pattern, name)
	}
	// A tree asks about every path, and most are deeper than a pattern without ** goes.
	if strings.Count(rest, "/") > strings.Count(g.Rest, "/") && !strings.Contains(g.Rest, "**") {
		return false
	}
	return doublestar.MatchUnvalidated(g.Rest, rest)
}

// reaches reports whether the pattern may match something in the folder rest.
func (g accessGlob) reaches(rest string) bool {
	first, _, _ := strings.Cut(g.Rest, "/")
	if !strings.Contains(rest, "/") && !strings.Contains(first, "**") && doublestar.ValidatePattern(first) &&
		!doublestar.MatchUnvalidated(first, rest) {
		return false
	}
	return strings.Contains(g.Rest, "**") || strings.Count(rest, "/") < strings.Count(g.Rest, "/")
}

// deeper returns the globs that could give more than got to something in the folder rest.
func deeper(globs []accessGlob, rest string, got access) []accessGlob {
	return slices.DeleteFunc(slices.Clone(globs), func(g accessGlob) bool { return g.access <= got || !g.reaches(rest) })
}

// strictest returns the access that some globs give to the entry at rest, or 0.
func strictest(globs []accessGlob, rest string) (got access) {
	name := path.Base(rest)
	for _, g := range globs {
		if g.access > got && g.matches(rest, name) {
			got = g.access
		}
	}
	return got
}

// descend returns the globs that a walk from prefix still has as it meets the entry at prefix+rel.
func descend(globs []accessGlob, prefix, rel string) []accessGlob {
	for i := range len(rel) {
		if rel[i] == '/' {
			rest := prefix + rel[:i]
			globs = deeper(globs, rest, strictest(globs, rest))
		}
	}
	return globs
}

// expander calls found for the paths that globs match. If the workspace has a tree,
// that answers for the folders in it, and must be fresh.
type expander struct {
	workspace workspace.Workspace
	found     func(path string, a access)
}

// expand makes one walk for the globs of each base.
func (x expander) expand(ctx context.Context, globs []accessGlob) error {
	byBase := map[string][]accessGlob{}
	for _, g := range globs {
		if g.Rest == "" {
			x.found(g.Base, g.access)
		} else {
			byBase[g.Base] = append(byBase[g.Base], g)
		}
	}
	for base, globs := range byBase {
		if err := x.walk(ctx, base, "", globs); err != nil {
			return err
		}
	}
	return nil
}

// walk searches dir. prefix is its path from the base: empty, or ending in a slash.
func (x expander) walk(ctx context.Context, dir, prefix string, globs []accessGlob) error {
	if err := ctx.Err(); err != nil || len(globs) == 0 || dir == "/proc" || dir == "/sys" || dir == "/dev" {
		return err
	}
	selected, ok := x.selectInTree(dir, prefix, globs)
	if !ok {
		return x.walkDisk(ctx, dir, prefix, globs)
	}
	for _, rel := range selected.Matches {
		x.found(path.Join(dir, rel), strictest(globs, prefix+rel))
	}
	for _, rel := range selected.Unlisted {
		if err := x.walk(ctx, path.Join(dir, rel), prefix+rel+"/", descend(globs, prefix, rel+"/")); err != nil {
			return err
		}
	}
	return nil
}

// selectInTree returns what walkDisk would find. It reports false if the tree has not listed dir.
func (x expander) selectInTree(dir, prefix string, globs []accessGlob) (tree.Selected, bool) {
	w := x.workspace
	if w.Tree == nil || !w.Holds(dir) {
		return tree.Selected{}, false
	}
	key := fmt.Appendf(nil, "mounts %q", prefix)
	for _, g := range globs {
		key = fmt.Appendf(key, " %d %s\x00", g.access, g.Rest)
	}
	return w.Tree.Select(dir[len(w.Root):], string(key), func(rel string) bool {
		return strictest(globs, prefix+rel) != 0 && strictest(descend(globs, prefix, rel), prefix+rel) != 0
	})
}

func (x expander) walkDisk(ctx context.Context, dir, prefix string, globs []accessGlob) error {
	entries, err := workspace.List(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil
	case errors.Is(err, fs.ErrPermission): // anything could be in it
		for _, g := range globs {
			if g.access&(readable|writable) == 0 {
				x.found(dir, g.access)
			}
		}
		return nil
	case err != nil:
		return err
	}
	for _, entry := range entries {
		rest := prefix + entry.Name()
		got := strictest(globs, rest)
		if got != 0 {
			x.found(path.Join(dir, entry.Name()), got)
		}
		if !entry.IsDir() {
			continue
		}
		if err := x.walk(ctx, path.Join(dir, entry.Name()), rest+"/", deeper(globs, rest, got)); err != nil {
			return err
		}
	}
	return nil
}
