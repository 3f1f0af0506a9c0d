package files

import (
	"context"
	"os"
	"path/filepath"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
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
