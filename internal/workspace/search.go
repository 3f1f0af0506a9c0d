package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// notSearched are the folders that hold nothing of the user's own, and often most of the files.
var notSearched = []string{".git", "node_modules", "site-packages", "__pycache__"}

// Found is what a search of the workspace found, by absolute paths.
type Found struct {
	Matches []string
	// Unlistable are the folders that may not be listed.
	Unlistable []string
}

// Search finds the entries whose names match. It follows no link, and enters no folder of
// dependencies. With a Tree, it refreshes that and asks it, under key: see [tree.Tree.Select].
func (w Workspace) Search(ctx context.Context, key string, match func(name string) bool) (Found, error) {
	if w.Tree == nil {
		return searchDisk(ctx, w.Root, match)
	}
	var found Found
	if err := w.Tree.RefreshNames(ctx); err != nil {
		return found, err
	}
	selected, _ := w.Tree.Select("", key, func(rel string) bool { return match(path.Base(rel)) && isSearched(path.Dir(rel)) })
	for _, rel := range selected.Matches {
		found.Matches = append(found.Matches, filepath.Join(w.Root, rel))
	}
	for _, rel := range selected.Unlisted {
		if isSearched(rel) {
			found.Unlistable = append(found.Unlistable, filepath.Join(w.Root, rel))
		}
	}
	return found, nil
}

func isSearched(dir string) bool {
	return !slices.ContainsFunc(strings.Split(dir, "/"), func(name string) bool { return slices.Contains(notSearched, name) })
}

// searchDisk only lists folders, so it is much quicker than a tree's first scan.
func searchDisk(ctx context.Context, root string, match func(name string) bool) (Found, error) {
	var found Found
	var mu sync.Mutex
	note := func(paths *[]string, path string) {
		mu.Lock()
		defer mu.Unlock()
		*paths = append(*paths, path)
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	var visit func(dir string)
	visit = func(dir string) {
		entries, err := List(dir)
		if errors.Is(err, fs.ErrPermission) {
			note(&found.Unlistable, dir)
		}
		for _, entry := range entries {
			if match(entry.Name()) {
				note(&found.Matches, filepath.Join(dir, entry.Name()))
			}
			if !entry.IsDir() || slices.Contains(notSearched, entry.Name()) || ctx.Err() != nil {
				continue
			}
			inner := filepath.Join(dir, entry.Name())
			started := group.TryGo(func() error {
				visit(inner)
				return nil
			})
			if !started {
				visit(inner)
			}
		}
	}
	visit(root)
	_ = group.Wait() // no visit fails
	return found, context.Cause(ctx)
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
