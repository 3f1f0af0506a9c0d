package tui

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/ignore"
)

const (
	// maxListed bounds the files and folders that are looked at for an @.
	maxListed = 50_000
	// maxIgnoreFile bounds a .gitignore. A larger one is passed over.
	maxIgnoreFile = 256 << 10
)

// matchFiles returns the best matches: by the start of the name, by any part of
// the path, and then by its letters in order.
func matchFiles(files []string, typed string) []string {
	const most = 50
	typed = strings.ToLower(typed)
	var ranks [3][]string
	for _, file := range files {
		switch lower := strings.ToLower(file); {
		case strings.HasPrefix(path.Base(lower), typed):
			ranks[0] = append(ranks[0], file)
		case strings.Contains(lower, typed):
			ranks[1] = append(ranks[1], file)
		case inOrder(lower, typed):
			ranks[2] = append(ranks[2], file)
		}
	}
	found := slices.Concat(ranks[:]...)
	return found[:min(len(found), most)]
}

func inOrder(text, letters string) (found bool) {
	for _, r := range letters {
		_, text, found = strings.Cut(text, string(r))
		if !found {
			return false
		}
	}
	return true
}

// listFiles returns the workspace's files that Git would not ignore, as paths
// from the working folder, the shortest first.
func listFiles(w workspace.Workspace) (files []string) {
	type folder struct {
		path    string
		ignored *ignore.List
	}
	root, seen := os.DirFS(w.Root), 0
	for queue := []folder{{}}; len(queue) > 0 && seen < maxListed; queue = queue[1:] {
		dir := queue[0]
		entries, _ := fs.ReadDir(root, path.Clean(dir.path)) // what cannot be read is not offered
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".gitignore" }) {
			patterns, _ := w.ReadFile(filepath.Join(w.Root, dir.path, ".gitignore"), maxIgnoreFile)
			dir.ignored = dir.ignored.With(dir.path, textfile.Decode(patterns))
		}
		for _, entry := range entries {
			name := dir.path + entry.Name()
			if seen == maxListed || entry.Name() == ".git" || dir.ignored.Ignores(name, entry.IsDir()) {
				continue
			}
			seen++
			if entry.IsDir() {
				queue = append(queue, folder{name + "/", dir.ignored})
			} else if relative, err := filepath.Rel(w.Dir, filepath.Join(w.Root, name)); err == nil {
				files = append(files, filepath.ToSlash(relative))
			}
		}
	}
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	return files
}
