package workspace

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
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
