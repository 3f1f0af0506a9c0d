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

// want is a rule's glob, and the access to what it matches.
type want struct {
	rule.Glob
	access access
}

func wanting(a access, globs []rule.Glob) []want {
	wants := make([]want, len(globs))
	for i, g := range globs {
		wants[i] = want{g, a}
	}
	return wants
}

// among narrows a want for **/NAME, or **/NAME/REST, to those of some paths that have the name.
func (w want) among(paths []string) (narrowed []want) {
	name, rest, _ := strings.Cut(strings.TrimPrefix(w.Rest, "**/"), "/")
	if !doublestar.ValidatePattern(name) { // the slash stood in braces
		return []want{w}
	}
	for _, found := range paths {
		if doublestar.MatchUnvalidated(name, path.Base(found)) {
			narrowed = append(narrowed, want{rule.Glob{Base: found, Rest: rest}, w.access})
		}
	}
	return narrowed
}

// matches takes an entry's path from the base, and its name.
func (w want) matches(rest, name string) bool {
	// Most patterns are a name at any depth, and need only the name.
	if pattern, ok := strings.CutPrefix(w.Rest, "**/"); ok && !strings.Contains(pattern, "/") {
		return doublestar.MatchUnvalidated(pattern, name)
	}
	return doublestar.MatchUnvalidated(w.Rest, rest)
}

// reaches reports whether the pattern may match something in the folder rest.
func (w want) reaches(rest string) bool {
	first, _, _ := strings.Cut(w.Rest, "/")
	if !strings.Contains(rest, "/") && !strings.Contains(first, "**") && doublestar.ValidatePattern(first) &&
		!doublestar.MatchUnvalidated(first, rest) {
		return false
	}
	return strings.Contains(w.Rest, "**") || strings.Count(rest, "/") < strings.Count(w.Rest, "/")
}

// expand calls found for the paths that the globs match. The globs of one base
// share one walk.
func expand(ctx context.Context, wants []want, found func(path string, a access)) error {
	byBase := map[string][]want{}
	for _, w := range wants {
		if w.Rest == "" {
			found(w.Base, w.access)
		} else {
			byBase[w.Base] = append(byBase[w.Base], w)
		}
	}
	for base, wants := range byBase {
		if err := walk(ctx, base, "", wants, found); err != nil {
			return err
		}
	}
	return nil
}

// walk searches dir. prefix is its path from the base: empty, or ending in a slash.
func walk(ctx context.Context, dir, prefix string, wants []want, found func(string, access)) error {
	if err := ctx.Err(); err != nil || dir == "/proc" || dir == "/sys" || dir == "/dev" {
		return err
	}
	entries, err := workspace.List(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil
	case errors.Is(err, fs.ErrPermission): // anything could be in it
		for _, w := range wants {
			if w.access&(readable|writable) == 0 {
				found(dir, w.access)
			}
		}
		return nil
	case err != nil:
		return err
	}
	for _, entry := range entries {
		rest := prefix + entry.Name()
		var got access
		for _, w := range wants {
			if w.access > got && w.matches(rest, entry.Name()) {
				got = w.access
			}
		}
		if got != 0 {
			found(path.Join(dir, entry.Name()), got)
		}
		if !entry.IsDir() {
			continue
		}
		deeper := slices.DeleteFunc(slices.Clone(wants), func(w want) bool { return w.access <= got || !w.reaches(rest) })
		if len(deeper) > 0 {
			if err := walk(ctx, path.Join(dir, entry.Name()), rest+"/", deeper, found); err != nil {
				return err
			}
		}
	}
	return nil
}
