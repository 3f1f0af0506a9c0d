package rule

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/workspace"
)

// foldCase is set where file systems usually ignore letter case.
const foldCase = runtime.GOOS == "darwin" || runtime.GOOS == "windows"

// escapedOrBraced matches the parts of a pattern in which punctuation is meant.
var escapedOrBraced = lazy.Regexp(`\\[^\pL\pN_.]|\{[^}]*\}`)

// checkPath also refuses the spellings that would silently match nothing.
func checkPath(pattern string) error {
	switch bare := escapedOrBraced().ReplaceAllString(pattern, "x"); {
	case strings.Contains(bare, `\`):
		return errors.New(`write / between folders, on every system; \ only escapes a wildcard`)
	case strings.Contains(bare, ", "):
		return errors.New(`a rule takes one pattern; write a rule for each, or \, for a comma in a name`)
	case strings.IndexAny(bare, `"'`) == 0 && strings.HasSuffix(bare, bare[:1]):
		return errors.New("write the pattern without quotes, even if it has spaces")
	case strings.HasPrefix(pattern, "!"):
		return errors.New("a pattern cannot be negated; use a narrower one")
	case strings.HasPrefix(pattern, "$HOME"), strings.HasPrefix(pattern, "${"):
		return errors.New("variables are not expanded; write ~/ for the home folder")
	case slices.Contains(strings.Split(splitGlob("", pattern).Rest, "/"), ".."):
		return errors.New(".. cannot follow a wildcard")
	}
	return CheckGlob(pattern)
}

// CheckGlob refuses a doublestar pattern that is malformed, or that would take
// too long to match.
func CheckGlob(pattern string) error {
	const longest, maxChoices = 4096, 1024
	if !doublestar.ValidatePattern(pattern) {
		return errors.New(`a [ or { is not closed; write \[ or \{ for the character itself`)
	}
	// Matching may try every choice in every pair of braces.
	choices := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		choices = min(choices*(strings.Count(group, ",")+1), maxChoices+1)
	}
	if len(pattern) > longest || choices > maxChoices {
		return fmt.Errorf("the pattern is over %d bytes long, or has too many alternatives (over %d)", longest, maxChoices)
	}
	return nil
}

// Glob is a path pattern bound to a place. It covers the paths that it matches
// and everything under them.
type Glob struct {
	// Base is an absolute path with forward slashes, taken literally.
	Base string
	// Rest is a doublestar pattern relative to Base, or "" for Base itself.
	Rest string
}

// Covers reports whether the glob covers an absolute path with forward slashes.
func (g Glob) Covers(name string) bool {
	if foldCase {
		g, name = Glob{strings.ToLower(g.Base), strings.ToLower(g.Rest)}, strings.ToLower(name)
	}
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(g.Base, "/"))
	if !ok || rest != "" && rest[0] != '/' {
		return false
	}
	if g.Rest == "" {
		return true
	}
	rest = strings.TrimPrefix(rest, "/")
	if !strings.Contains(rest, literalEnd(g.Rest)) {
		return false
	}
	for ; rest != ""; rest = rest[:max(strings.LastIndexByte(rest, '/'), 0)] {
		if doublestar.MatchUnvalidated(g.Rest, rest) {
			return true
		}
	}
	return false
}

// literalEnd returns the text after a pattern's last wildcard or slash. Every
// match holds it, which spares a search most of its matching.
func literalEnd(pattern string) string {
	return pattern[strings.LastIndexAny(pattern, `*?]}\/`)+1:]
}

// pathPattern is a gitignore-style pattern bound to a workspace.
type pathPattern struct {
	globs []Glob
	// anywhere, if set, also matches a name at any depth outside the workspace.
	anywhere string
}

// bindPath binds a pattern. wide is set for deny and ask rules. They cover every
// path that the pattern could mean, and the places to which its links lead.
func bindPath(pattern string, w workspace.Workspace, wide bool, links *workspace.Resolver) pathPattern {
	root := filepath.ToSlash(w.Root)
	if len(pattern) > 1 {
		pattern = strings.TrimSuffix(pattern, "/")
	}
	var p pathPattern
	add := func(base, pattern string) {
		g := splitGlob(base, pattern)
		p.globs = append(p.globs, g)
		// An allow rule must not follow a link that the agent could have made.
		if !w.Past && (wide || !w.Holds(filepath.FromSlash(g.Base))) {
			if target, err := links.Real(g.Base); err == nil && filepath.ToSlash(target) != g.Base {
				p.globs = append(p.globs, Glob{filepath.ToSlash(target), g.Rest})
			}
		}
	}
	switch {
	case pattern == "~" || strings.HasPrefix(pattern, "~/"):
		if w.Home != "" {
			add(filepath.ToSlash(w.Home), pattern[1:])
		}
	case path.IsAbs(pattern) || filepath.IsAbs(pattern):
		volume := filepath.VolumeName(pattern)
		add(volume+"/", pattern[len(volume):])
		if wide {
			add(root, pattern)
		}
	case strings.Contains(pattern, "/") && !strings.HasPrefix(pattern, "**/"),
		pattern == ".", pattern == "..", pattern == "**" && !wide:
		add(root, pattern)
	default:
		pattern = strings.TrimPrefix(pattern, "**/")
		g := splitGlob(root, "**/"+pattern)
		p.globs = append(p.globs, g)
		if wide {
			add(root, pattern)
			p.anywhere = cmp.Or(g.Rest, "**")
		}
	}
	return p
}

// splitGlob moves the literal start of a pattern into the base.
func splitGlob(base, pattern string) Glob {
	parts := strings.Split(strings.TrimPrefix(pattern, "/"), "/")
	n := slices.IndexFunc(parts, func(part string) bool { return strings.ContainsAny(part, `*?[{\`) })
	if n < 0 {
		n = len(parts)
	}
	rest := slices.DeleteFunc(parts[n:], func(part string) bool { return part == "" || part == "." })
	for len(rest) > 0 && rest[len(rest)-1] == "**" { // a glob covers what is under it anyway
		rest = rest[:len(rest)-1]
	}
	return Glob{path.Join(base, path.Join(parts[:n]...)), strings.Join(rest, "/")}
}

// matches takes an effect's path, and what [absolute] makes of it.
func (p pathPattern) matches(name, full string) bool {
	if p.anywhere != "" && outside(name) && (Glob{filepath.VolumeName(name) + "/", p.anywhere}).Covers(name) {
		return true
	}
	return slices.ContainsFunc(p.globs, func(g Glob) bool { return g.Covers(full) })
}

// absolute returns an effect's path from the top, with forward slashes.
func absolute(name string, w workspace.Workspace) string {
	if outside(name) {
		return name
	}
	return path.Join(filepath.ToSlash(w.Root), name)
}

// outside reports whether an effect's path lies outside the workspace.
func outside(name string) bool { return path.IsAbs(name) || filepath.IsAbs(name) }
