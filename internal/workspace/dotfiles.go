package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// notSearched are the folders that hold nothing of the user's own, and often most of the files.
var notSearched = []string{".git", "node_modules", "site-packages", "__pycache__"}

// DotFiles finds the entries under a folder whose names start with a dot. It lists
// again only the folders that have changed. The zero value is ready to use, and it
// is safe for concurrent use.
type DotFiles struct {
	mu  sync.Mutex
	top listing
}

// listing is what a folder held.
type listing struct {
	// info is nil unless it will show the folder's next change.
	info    fs.FileInfo
	dotted  []string
	folders map[string]*listing
}

// Under returns the entries' paths, and those of the folders that may not be listed.
// It follows no link, and enters no folder of dependencies.
func (d *DotFiles) Under(ctx context.Context, dir string) (found, unlistable []string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var visit func(string, *listing)
	visit = func(dir string, l *listing) {
		if ctx.Err() != nil {
			return
		}
		if errors.Is(l.refresh(dir), fs.ErrPermission) {
			unlistable = append(unlistable, dir)
		}
		found = append(found, l.dotted...)
		for path, sub := range l.folders {
			visit(path, sub)
		}
	}
	visit(dir, &d.top)
	return found, unlistable, context.Cause(ctx)
}

func (l *listing) refresh(dir string) error {
	info, err := os.Lstat(dir)
	if err == nil && l.info != nil && Unchanged(l.info, info) {
		return nil
	}
	before := l.folders
	*l = listing{}
	if err != nil || !info.IsDir() {
		return err
	}
	settled := Settled(info)
	entries, err := List(dir)
	if err != nil {
		return err
	}
	if settled {
		l.info = info
	}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") {
			l.dotted = append(l.dotted, filepath.Join(dir, name))
		}
		if !entry.IsDir() || slices.Contains(notSearched, name) {
			continue
		}
		if l.folders == nil {
			l.folders = map[string]*listing{}
		}
		path := filepath.Join(dir, name)
		l.folders[path] = before[path]
		if before[path] == nil {
			l.folders[path] = new(listing)
		}
	}
	return nil
}

// List is os.ReadDir without the sorting.
func List(dir string) ([]fs.DirEntry, error) {
	file, err := os.Open(dir + "/") // with the slash, it cannot wait on a pipe
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.ReadDir(-1)
}

// Unchanged reports whether a file is as it was. The earlier look must have been [Settled].
func Unchanged(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) && before.Size() == now.Size() && before.Mode() == now.Mode() && ChangeTime(before).Equal(ChangeTime(now))
}

// Settled reports whether a file's next change will get a later time than its last.
// Some file systems count in steps of two seconds.
func Settled(info fs.FileInfo) bool { return time.Since(ChangeTime(info)) > 2*time.Second }
