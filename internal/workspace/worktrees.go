package workspace

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/internal/workspace/gitconfig"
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
		roots = append(roots, filepath.Dir(followPointer(filepath.Join(repository, "worktrees", entry.Name()), "gitdir")))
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
	own := followPointer(root, ".git")
	if filepath.Base(filepath.Dir(own)) != "worktrees" || followPointer(own, "gitdir") != dotGit {
		return ""
	}
	return filepath.Dir(filepath.Dir(own))
}

// LinkedRepository returns the repository of a worktree or a submodule, whose .git is
// a file, or "". A command may have written that file, so a repository outside root
// counts only if it names root in its turn.
func LinkedRepository(root string) string {
	dir := followPointer(root, ".git")
	if dir == "" || Within(root, dir) {
		return dir
	}
	if shared := repositoryOfTree(root); shared != "" {
		if objects, err := os.Stat(filepath.Join(shared, "objects")); err == nil && objects.IsDir() {
			return shared
		}
	}
	for key, value := range gitconfig.Settings(ReadSmall(filepath.Join(dir, "config"))) {
		if key == "core.worktree" && Follow(dir, value) == root {
			return dir
		}
	}
	return ""
}

// followPointer returns the real path that a pointer file in dir leads to, or "".
func followPointer(dir, name string) string { return Follow(dir, GitPointer(filepath.Join(dir, name))) }
