package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/wholefile"
)

// OtherWorktrees returns the roots of the other working trees of the git
// repository at root. A stranger's files can point anywhere, so a tree counts
// only if it and the repository each name the other.
func OtherWorktrees(root string) []string {
	repository := repositoryOfTree(root)
	if repository == "" {
		return nil
	}
	roots := []string{filepath.Dir(repository)}
	linked, _ := os.ReadDir(filepath.Join(repository, "worktrees")) // most repositories have none
	for _, entry := range linked {
		roots = append(roots, filepath.Dir(pathInFile(filepath.Join(repository, "worktrees", entry.Name(), "gitdir"))))
	}
	return slices.DeleteFunc(roots, func(other string) bool {
		return other == root || !filepath.IsAbs(other) || repositoryOfTree(other) != repository
	})
}

// repositoryOfTree returns the folder that a working tree shares with the
// others, or "" if root is no working tree.
func repositoryOfTree(root string) string {
	dotGit := filepath.Join(root, ".git")
	if info, err := os.Lstat(dotGit); err == nil && info.IsDir() {
		return dotGit
	}
	own := pathInFile(dotGit)
	if filepath.Base(filepath.Dir(own)) != "worktrees" || pathInFile(filepath.Join(own, "gitdir")) != dotGit {
		return ""
	}
	return filepath.Dir(filepath.Dir(own))
}

// pathInFile returns the real path that one of git's pointer files holds, or "".
func pathInFile(file string) string {
	const longest = 8192
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, err := wholefile.Read(file, longest)
	if err != nil {
		return ""
	}
	path := strings.TrimSpace(strings.TrimPrefix(string(data), "gitdir:"))
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	path, _ = Real(path) // empty on failure
	return path
}
