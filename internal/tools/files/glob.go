package files

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/textfile"
)

const maxGlobFiles = 500

const globDescription = "Find files by a pattern such as src/**/*.{ts,tsx}. A pattern with no slash matches names at any depth. " +
	"Skips what .gitignore excludes."

type globArgs struct {
	Pattern string `json:"pattern" minLength:"1"`
	Path    string `json:"path,omitempty" description:"Folder to search; default: the working folder"`
}

func planGlob(rules *rule.Set, args globArgs) (gate.Plan, error) {
	t, f, err := scope(rules, args.Path, args.Pattern)
	if err != nil {
		return gate.Plan{}, err
	}
	return t.plan(func(ctx context.Context) (string, error) { return glob(ctx, t, f) }, abi.Read), nil
}

func glob(ctx context.Context, t target, f filter) (string, error) {
	out := &listing{most: maxGlobFiles}
	w := walker{top: t, filter: f, visit: func(_ *os.Root, files []found) bool {
		for _, file := range files {
			out.add(t.show(file.rel))
		}
		return !out.full
	}}
	file, dir, err := t.open()
	switch {
	case err != nil:
		return "", err
	case dir != nil:
		defer dir.Close()
		w.walk(ctx, dir)
	default:
		file.Close()
		if f.admits(filepath.Base(t.Real), false) {
			out.add(t.String())
		}
	}
	if out.full {
		out.note("Stopped after %d files. Narrow the pattern or the path.", out.lines)
	} else if out.lines == 0 {
		out.WriteString("No files match.\n")
	}
	w.remark(out)
	return out.String(), ctx.Err()
}

// filter selects files by a glob. The zero value admits all.
type filter struct {
	glob string
	// anchored says that glob matches the whole path, and not just the name.
	anchored bool
	// negated says that glob names what to leave out.
	negated bool
}

// scope returns the folder to search for a glob, and the filter to use there.
// The literal start of the glob becomes part of the folder, so that the rules
// judge the place to which a .. or an absolute glob leads.
func scope(rules *rule.Set, folder, glob string) (target, filter, error) {
	folder = textfile.UnescapeName(folder)
	if err := rule.CheckGlob(glob); err != nil {
		return target{}, filter{}, fmt.Errorf("bad glob %.200q: %w", glob, err)
	}
	var f filter
	glob, f.negated = strings.CutPrefix(textfile.UnescapeName(glob), "!")
	if f.negated {
		glob = strings.TrimSuffix(glob, "/")
	}
	f.glob, f.anchored = strings.TrimPrefix(glob, "./"), strings.Contains(glob, "/") || glob == ".." || glob == "."
	if f.anchored && !f.negated {
		start := glob
		if wild := strings.IndexAny(glob, `*?[{\`); wild >= 0 {
			start = glob[:strings.LastIndexByte(glob[:wild], '/')+1]
		}
		f.glob = glob[len(start):]
		if strings.HasSuffix(f.glob, "/") {
			f.glob += "**"
		}
		if path.IsAbs(start) || filepath.IsAbs(start) || strings.HasPrefix(start, "~/") {
			folder = start
		} else {
			folder = filepath.Join(folder, start)
		}
	}
	if slices.Contains(strings.Split(f.glob, "/"), "..") {
		return target{}, filter{}, fmt.Errorf("bad glob %.200q: .. cannot follow a wildcard", glob)
	}
	t, err := resolve(rules, folder)
	return t, f, err
}

// admits reports whether a file is selected, or a folder may hold one that is.
func (f filter) admits(rel string, isDir bool) bool {
	switch {
	case f.glob == "":
		return true
	case isDir && !f.negated:
		return !f.anchored || strings.Contains(f.glob, "**") || strings.Count(rel, "/") < strings.Count(f.glob, "/")
	case !f.anchored:
		rel = path.Base(rel)
	}
	return doublestar.MatchUnvalidated(f.glob, rel) != f.negated
}
