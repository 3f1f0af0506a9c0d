package workspace

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/workspace/gitconfig"
)

// GitDir returns the folder in which git keeps the HEAD and the index of the
// checkout at dir, or "" if dir is not the top of one.
func GitDir(dir string) string {
	gitDir := Follow(dir, ".git")
	if named := GitPointer(filepath.Join(dir, ".git")); named != "" {
		gitDir = Follow(dir, named)
	} else if !exists(gitDir, "objects") || !exists(gitDir, "refs") {
		return ""
	}
	if !exists(gitDir, "HEAD") {
		return ""
	}
	return gitDir
}

// Checkout returns the top of the nearest checkout in the workspace that holds dir, or "".
func (w Workspace) Checkout(dir string) string {
	for ; w.Holds(dir); dir = filepath.Dir(dir) {
		if GitDir(dir) != "" {
			return dir
		}
	}
	return ""
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return dir != "" && err == nil
}

// isOwnRepository reports whether dir is the top of a checkout of the user's. A
// folder that all users share, such as /tmp, is nobody's project.
func isOwnRepository(dir string) bool {
	if GitDir(dir) == "" {
		return false
	}
	top, err := os.Stat(dir)
	if err != nil || top.Mode()&fs.ModeSticky != 0 && top.Mode()&0o002 != 0 {
		return false
	}
	dotGit, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil && isUsers(top) && isUsers(dotGit)
}

// GitPointer returns the path in one of git's pointer files (.git, commondir or gitdir), or ""
// if there is none. The path is absolute, may hold links, and need not exist.
func GitPointer(file string) string {
	const longest = 8192
	text, hasPrefix := strings.CutPrefix(ReadSmall(file), "gitdir:")
	path := strings.TrimSpace(text)
	if path == "" || len(filepath.Clean(path)) > longest || !hasPrefix && filepath.Base(file) == ".git" {
		return ""
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

// Follow returns the real path that a path leads to from dir, or "" if nothing is there.
func Follow(dir, path string) string {
	if path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	target, _ := filepath.EvalSymlinks(path)
	return target
}

// ReadSmall returns the first 4 MiB of a regular file, or "". It does not wait on a pipe.
func ReadSmall(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, 4<<20))
	return string(content)
}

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
