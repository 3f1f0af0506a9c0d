package files

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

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
