package checkpoint

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/ignore"
	"github.com/bridle/bridle/internal/workspace/tree"
)

// What a checkpoint covers. Any other file is known only by its status, so a change
// to it is seen, but cannot be undone.
const (
	maxFile = 100 << 20
	// An ignored folder is covered up to this size.
	maxIgnoredFiles = 1000
	maxIgnoredBytes = 64 << 20
	// maxCopied bounds what one scan copies. The largest files are left out.
	maxCopied = 1 << 30
)

// dependencyFolders count as ignored where there is no repository to say.
var dependencyFolders = strings.Fields("node_modules site-packages bower_components .venv venv .tox .nox __pycache__ .gradle .terraform Pods")

// buildFolders hold what a program can make again.
var buildFolders = strings.Fields(`target build _build dist out obj bin vendor deps coverage DerivedData .build .cache .next .nuxt .svelte-kit
	.turbo .parcel-cache .yarn .pnpm-store .mypy_cache .pytest_cache .ruff_cache .dart_tool .stack-work dist-newstyle .zig-cache zig-out`)

// disposable reports whether a path lies in a folder of dependencies or of built files.
func disposable(name string) bool {
	for dir := range ancestors(name) {
		base := path.Base(dir)
		if slices.Contains(dependencyFolders, base) || slices.Contains(buildFolders, base) || strings.HasPrefix(base, "cmake-build-") {
			return true
		}
	}
	return false
}

// cover decides which contents are kept. It remembers what it has read of the
// ignore files, so it is replaced when one of those changes.
type cover struct {
	root    string
	tree    *tree.Tree
	folders map[string]ignoring
	// large says of ignored folders whether they are over the limits. It lasts for one scan.
	large map[string]bool
	// tracked holds, for each large folder, the files in it that git tracks all the same.
	tracked map[string]map[string]bool
}

// ignoring is what applies in one folder.
type ignoring struct {
	patterns *ignore.List
	// top is the outermost ignored folder that holds it, or "".
	top          string
	inRepository bool
}

func newCover(root string, t *tree.Tree) *cover {
	return &cover{root: root, tree: t, folders: map[string]ignoring{}, large: map[string]bool{}, tracked: map[string]map[string]bool{}}
}

// isIgnoreFile reports whether a change to a path may change what is covered.
func isIgnoreFile(name string) bool {
	return path.Base(name) == ".gitignore" || strings.HasSuffix(name, ".git/info/exclude")
}

// in returns what applies in a folder, which is "." for the root.
func (c *cover) in(dir string) ignoring {
	here, known := c.folders[dir]
	if known {
		return here
	}
	prefix := ""
	if dir != "." {
		prefix = dir + "/"
		here = c.in(path.Dir(dir))
		if here.top != "" || path.Base(dir) == ".git" {
			here.patterns = nil
			return here
		}
		if here.patterns.Ignores(dir, true) || !here.inRepository && slices.Contains(dependencyFolders, path.Base(dir)) {
			here = ignoring{top: dir}
		}
	}
	if here.top == "" {
		read := func(name string) string {
			return textfile.Decode([]byte(workspace.ReadSmall(filepath.Join(c.root, dir, name))))
		}
		if _, err := os.Lstat(filepath.Join(c.root, dir, ".git")); err == nil {
			here.inRepository, here.patterns = true, new(ignore.List).With(prefix, read(".git/info/exclude"))
		}
		if text := read(".gitignore"); text != "" {
			here.patterns = here.patterns.With(prefix, text)
		}
	}
	c.folders[dir] = here
	return here
}

// folderOf returns the outermost ignored folder that holds a file, or "".
func (c *cover) folderOf(name string) string {
	if filepath.IsAbs(name) {
		return ""
	}
	return c.in(path.Dir(name)).top
}

// ignores reports whether git would pass over a file, unless it tracks it.
func (c *cover) ignores(name string) bool {
	return c.folderOf(name) != "" || !filepath.IsAbs(name) && c.in(path.Dir(name)).patterns.Ignores(name, false)
}

// covers reports whether a file's content is kept, whatever its size.
func (c *cover) covers(ctx context.Context, name string) bool {
	top := c.folderOf(name)
	if top == "" {
		return true
	}
	large, known := c.large[top]
	if !known {
		large = c.tree.Exceeds(top, maxIgnoredFiles, maxIgnoredBytes)
		c.large[top] = large
	}
	if large && c.tracked[top] == nil {
		c.tracked[top] = c.trackedIn(ctx, top)
		if len(c.tracked[top]) == 0 {
			c.tree.Skim(top)
		}
	}
	return !large || c.tracked[top][name]
}

func (c *cover) trackedIn(ctx context.Context, dir string) map[string]bool {
	tracked, above := map[string]bool{}, path.Dir(dir)
	if !c.in(above).inRepository {
		return tracked
	}
	var out strings.Builder
	_ = git{c.root}.in(ctx, filepath.Join(c.root, above), "", &out, "ls-files", "-z", "--", ":(literal)"+path.Base(dir)) // then none is known
	for name := range strings.FieldsFuncSeq(out.String(), func(r rune) bool { return r == 0 }) {
		tracked[path.Join(above, name)] = true
	}
	return tracked
}
