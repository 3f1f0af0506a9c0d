package files

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/ignore"
)

// maxIgnoreFile bounds what is read of a .gitignore.
const maxIgnoreFile = 256 << 10

// found is a file that a walk came to, and that the rules allow reading.
type found struct {
	// rel is its path under the folder where the walk started.
	rel string
	// link is the real path to which it leads, if it is a link.
	link  string
	entry fs.DirEntry
}

// walker finds the files under a folder: in each folder its files by name, and
// then its folders by name. It enters no link to a folder.
type walker struct {
	top    target
	filter filter
	// visit gets each folder's files, and reports whether to go on. The folder
	// is closed when it returns.
	visit func(dir *os.Root, files []found) bool
	// tree, if set, is asked in place of the rules, and no link is followed.
	tree *Tree

	// above is the path of top from where ignore patterns start, with a slash
	// at its end. It is "" if they start at top.
	above string
	// everything is set when top is itself ignored, and so was asked for.
	everything bool
	// ignored and hidden say that .gitignore, and the rules, left something out.
	ignored, hidden bool
	// unreadable counts the folders that could not be listed.
	unreadable int
}

// walk visits top, which is open as dir. It stops early if ctx ends.
func (w *walker) walk(ctx context.Context, dir *os.Root) {
	w.top = w.top.entered()
	w.folder(ctx, dir, "", w.inherited())
}

// inherited returns the ignore patterns of the workspace's folders above top.
func (w *walker) inherited() (patterns *ignore.List) {
	ws := w.top.rules.Workspace
	if w.top.Real == ws.Root || !ws.Holds(w.top.Real) {
		return nil
	}
	for name := range strings.SplitSeq(ws.Name(w.top.Real), "/") {
		patterns = w.patternsAt(w.above, patterns)
		w.everything = w.everything || patterns.Ignores(w.above+name, true)
		w.above += name + "/"
	}
	// A pattern such as build/* ignores all that is in a folder, but not the folder.
	const anyName = "\x00"
	w.everything = w.everything || w.patternsAt(w.above, patterns).Ignores(w.above+anyName, true)
	return patterns
}

// patternsAt is [patternsIn] for a folder of the workspace that is not open.
func (w *walker) patternsAt(path string, outer *ignore.List) *ignore.List {
	ws := w.top.rules.Workspace
	dir, err := ws.OpenDir(filepath.Join(ws.Root, path), false)
	if err != nil {
		return outer
	}
	defer dir.Close()
	return patternsIn(dir, path, outer)
}

// patternsIn adds a folder's patterns to those from above it. A repository
// starts afresh, with its .git/info/exclude.
func patternsIn(dir *os.Root, path string, outer *ignore.List) *ignore.List {
	if _, err := dir.Lstat(".git"); err == nil {
		outer = new(ignore.List).With(path, ignoreFile(dir, ".git/info/exclude"))
	}
	return outer.With(path, ignoreFile(dir, ".gitignore"))
}

// ignoreFile returns the text of a file under dir, or "" if it cannot be read.
func ignoreFile(dir *os.Root, path string) string {
	if name, rest, deeper := strings.Cut(path, "/"); deeper {
		sub, err := workspace.Enter(dir, name)
		if err != nil {
			return ""
		}
		defer sub.Close()
		return ignoreFile(sub, rest)
	}
	file, err := workspace.OpenIn(dir, path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxIgnoreFile)) // what was read still counts
	text := textfile.Decode(data)
	if len(data) == maxIgnoreFile { // half a pattern, such as the * of *.log, could hide every file
		text = text[:strings.LastIndexByte(text, '\n')+1]
	}
	return text
}

// folder walks dir, whose path under top is "" or ends in a slash. It reports
// whether to go on.
func (w *walker) folder(ctx context.Context, dir *os.Root, path string, patterns *ignore.List) bool {
	readable := w.top.readable
	if w.tree != nil {
		readable = w.tree.Readable
		w.tree.Folder(path)
	}
	entries, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		w.unreadable++
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" || e.Name() == ".gitignore" }) {
		patterns = patternsIn(dir, w.above+path, patterns)
	}
	var files []found
	var folders []string
	for _, entry := range entries {
		rel := path + entry.Name()
		switch {
		case ctx.Err() != nil:
			return false
		case entry.Name() == ".git":
		case !readable(rel): // before the filter, or the remark would tell whether a name matched
			w.hidden = true
		case !w.filter.admits(rel, entry.IsDir()):
		case !w.everything && patterns.Ignores(w.above+rel, entry.IsDir()):
			w.ignored = true
		case entry.IsDir():
			folders = append(folders, entry.Name())
		case entry.Type().IsRegular():
			files = append(files, found{rel: rel, entry: entry})
		case entry.Type() == fs.ModeSymlink && w.tree == nil:
			if link, ok := w.follow(rel); ok {
				files = append(files, found{rel, link, entry})
			}
		}
	}
	if !w.visit(dir, files) {
		return false
	}
	for _, name := range folders {
		sub, err := workspace.Enter(dir, name)
		if err != nil {
			w.unreadable++
			continue
		}
		more := w.folder(ctx, sub, path+name+"/", patterns)
		sub.Close()
		if !more {
			return false
		}
	}
	return true
}

// follow returns where a link leads, if that is a file which the rules allow reading.
func (w *walker) follow(rel string) (string, bool) {
	t, err := resolve(w.top.rules, filepath.Join(w.top.Real, rel))
	if err != nil || !allowed(t.rules, t.Effects(abi.Read)) {
		return "", false
	}
	file, err := t.rules.Workspace.Open(t.Real)
	return t.Real, err == nil && file.Close() == nil
}

// remark notes what the walk left out, where that could mislead.
func (w *walker) remark(out *listing) {
	if w.unreadable > 0 {
		out.note("Could not open %s.", count(w.unreadable, "folder"))
	}
	if w.hidden && out.lines == 0 {
		out.note("What the rules do not allow reading was skipped.")
	}
	if w.ignored && out.lines == 0 {
		out.note("What .gitignore excludes was skipped. To search such a file or folder, give it as path.")
	}
}

// Tree walks a whole workspace as glob does, but passes over every link. Its
// paths are relative to the root, with forward slashes.
type Tree struct {
	// Readable stands in for the rules.
	Readable func(path string) bool
	// Folder hears of each folder before it is listed: "", or a path that ends in a slash.
	Folder func(path string)
	// File gets each file, and reports whether to go on.
	File func(path string, info fs.FileInfo) bool
}

// Walk fails if the root cannot be opened, or ctx ends.
func (t *Tree) Walk(ctx context.Context, ws workspace.Workspace) error {
	root, err := ws.OpenDir(ws.Root, false)
	if err != nil {
		return err
	}
	defer root.Close()
	w := walker{tree: t, visit: func(_ *os.Root, files []found) bool {
		for _, f := range files {
			if info, err := f.entry.Info(); err == nil && !t.File(f.rel, info) {
				return false
			}
		}
		return true
	}}
	w.folder(ctx, root, "", nil)
	return context.Cause(ctx)
}

// Text returns the text of a file that a [Tree] found, or "" if it is binary.
// It follows no link, and fails if the file has more than limit bytes.
func Text(ws workspace.Workspace, path string, limit int64) (string, error) {
	data, err := ws.ReadFile(filepath.Join(ws.Root, filepath.FromSlash(path)), limit)
	if err != nil || isBinary(data) {
		return "", err
	}
	return textfile.Decode(data), nil
}
