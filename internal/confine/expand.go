package confine

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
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

// among narrows a glob for **/NAME or **/NAME/REST to those of the given paths that end in NAME.
func (g accessGlob) among(paths []string) (narrowed []accessGlob) {
	name, rest, _ := strings.Cut(strings.TrimPrefix(g.Rest, "**/"), "/")
	if !doublestar.ValidatePattern(name) { // the slash stood in braces
		return []accessGlob{g}
	}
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

// expand calls found for the paths that the globs match. The globs of one base
// share one walk.
func expand(ctx context.Context, globs []accessGlob, found func(path string, a access)) error {
	byBase := map[string][]accessGlob{}
	for _, g := range globs {
		if g.Rest == "" {
			found(g.Base, g.access)
		} else {
			byBase[g.Base] = append(byBase[g.Base], g)
		}
	}
	for base, globs := range byBase {
		if err := walk(ctx, base, "", globs, found); err != nil {
			return err
		}
	}
	return nil
}

// walk searches dir. prefix is its path from the base: empty, or ending in a slash.
func walk(ctx context.Context, dir, prefix string, globs []accessGlob, found func(string, access)) error {
	if err := ctx.Err(); err != nil || dir == "/proc" || dir == "/sys" || dir == "/dev" {
		return err
	}
	entries, err := workspace.List(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil
	case errors.Is(err, fs.ErrPermission): // anything could be in it
		for _, g := range globs {
			if g.access&(readable|writable) == 0 {
				found(dir, g.access)
			}
		}
		return nil
	case err != nil:
		return err
	}
	for _, entry := range entries {
		rest := prefix + entry.Name()
		var got access
		for _, g := range globs {
			if g.access > got && g.matches(rest, entry.Name()) {
				got = g.access
			}
		}
		if got != 0 {
			found(path.Join(dir, entry.Name()), got)
		}
		if !entry.IsDir() {
			continue
		}
		deeper := slices.DeleteFunc(slices.Clone(globs), func(g accessGlob) bool { return g.access <= got || !g.reaches(rest) })
		if len(deeper) > 0 {
			if err := walk(ctx, path.Join(dir, entry.Name()), rest+"/", deeper, found); err != nil {
				return err
			}
		}
	}
	return nil
}
