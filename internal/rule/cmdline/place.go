package cmdline

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
)

const (
	maxDirs    = 8
	maxPaths   = 256    // that one word stands for
	maxLookups = 20_000 // in the file system, for one command
	maxPathLen = 4096
)

// place is where the shell may be. Its slices are never changed, so a copy
// can be put back.
type place struct {
	// dirs are the folders it may be in if all went well so far.
	dirs []string
	// missed are those it may be in if a cd failed, or did not run.
	missed []string
	// previous is for cd - and popd.
	previous []string
	// guessed says that a cd went to a folder that cannot be known.
	guessed bool
}

// rejoin is for a point that runs even if a cd failed, such as after ; or ||.
func (p *place) rejoin() { p.dirs, p.missed = union(p.dirs, p.missed), nil }

func union(a, b []string) []string {
	all := slices.Clone(a)
	for _, dir := range b {
		if len(all) < maxDirs && !slices.Contains(all, dir) {
			all = append(all, dir)
		}
	}
	return all
}

func (r *reader) cd(name string, args []word) {
	before := r.dirs
	_, operands := leadingOptions(args, "")
	switch {
	case name == "popd":
		r.dirs = union(r.previous, []string{r.rules.Workspace.Dir})
	case len(operands) > 0:
		r.enter(operands[0])
	case len(args) == 0 || args[len(args)-1].text != "-":
		r.enter(known(r.rules.Workspace.Home))
	case r.previous != nil:
		r.dirs = r.previous
	}
	r.previous = before
	if r.branches > 0 || slices.ContainsFunc(r.dirs, func(dir string) bool { return !r.rules.Workspace.Past && !r.isDir(dir) }) {
		r.missed = union(r.missed, before)
	}
}

// enter moves to a folder. For one that cannot be known, the best guesses are
// where the shell was and the workspace's root.
func (r *reader) enter(dir word) {
	if dirs := r.paths(dir); len(dirs) > 0 {
		r.dirs = union(nil, dirs)
		r.guessed = r.guessed && !isAbsolute(dir.pattern)
	} else {
		r.guessed = true
		r.dirs = union(r.dirs, []string{r.rules.Workspace.Root})
	}
}

func (r *reader) isDir(path string) bool {
	if r.rules.Workspace.Past {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// paths returns the absolute paths that a word may name.
func (r *reader) paths(w word) []string {
	if w.pattern == "" || len(w.pattern) > maxPathLen {
		return nil
	}
	patterns := []string{w.pattern}
	if w.unknown {
		patterns = expandBraces(w.pattern)
	}
	var paths []string
	for _, pattern := range patterns {
		starts := r.dirs
		if isAbsolute(pattern) {
			starts = []string{""}
		}
		for _, dir := range starts {
			path := filepath.Join(dir, unescape(pattern))
			if !r.lookUp(1 + strings.Count(path, "/")/8) { // a deep path costs more to resolve
				return nil
			}
			paths = append(paths, path)
			// In the sandbox, a glob that takes in a protected file does no harm.
			if w.unknown && r.confinement != Sandboxed {
				if matches := r.glob(dir, pattern); r.lookUp(len(matches)) {
					paths = append(paths, matches...)
				}
			}
		}
	}
	return paths
}

func isAbsolute(pattern string) bool {
	name := unescape(pattern)
	return strings.HasPrefix(name, "/") || filepath.IsAbs(name)
}

var braces = lazy.Regexp(`\{([^{}]*,[^{}]*)\}`)

func expandBraces(pattern string) []string {
	var done []string
	for todo := []string{pattern}; len(todo) > 0 && len(done)+len(todo) <= maxPaths; {
		pattern, todo = todo[0], todo[1:]
		at := braces().FindStringSubmatchIndex(pattern)
		if at == nil {
			done = append(done, pattern)
			continue
		}
		for choice := range strings.SplitSeq(pattern[at[2]:at[3]], ",") {
			todo = append(todo, pattern[:at[0]]+choice+pattern[at[1]:])
		}
	}
	return done
}

// glob returns the first paths that a pattern matches in dir, as bash would:
// only a dot matches the dot that starts a name.
func (r *reader) glob(dir, pattern string) []string {
	found := []string{dir + "/"}
	for part := range strings.SplitSeq(pattern, "/") {
		var next []string
		for _, dir := range found {
			if !strings.ContainsAny(part, "*?[") {
				next = append(next, filepath.Join(dir, unescape(part)))
				continue
			}
			if !r.lookUp(1) || !r.isDir(dir) {
				continue
			}
			entries, _ := os.ReadDir(dir) // bash, too, passes over what it cannot list
			for _, entry := range entries {
				ok, _ := filepath.Match(part, entry.Name())
				if ok && len(next) < r.maxMatches && (entry.Name()[0] != '.' || part[0] == '.') {
					next = append(next, filepath.Join(dir, entry.Name()))
				}
			}
		}
		found = next
	}
	return found
}

// lookUp counts looks at the file system, and reports whether they may be made.
func (r *reader) lookUp(n int) bool {
	r.lookups += n
	r.checkLimit(r.lookups, maxLookups, "paths to look up")
	return r.err == nil
}
