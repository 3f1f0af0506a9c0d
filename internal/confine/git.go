package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bridle/bridle/internal/workspace"
)

// git lets a command commit, but not change what git runs: the user's next
// git command would run that outside the sandbox.
//
// A lasting command cannot commit. It runs while the user works, and so would
// outlast the mount on a file that the user's git replaces.
func (l *layout) git(root string, work access, lasting bool) error {
	dotGit := filepath.Join(root, ".git")
	info, err := os.Lstat(dotGit)
	if err != nil {
		return nil // no repository
	}
	repository := dotGit
	l.top = root
	switch {
	case info.Mode().Type() == fs.ModeSymlink:
		l.pin(dotGit)
		// Outside the workspace it is read-only as it is.
		repository = workspace.Follow(root, ".git")
		if !workspace.Within(root, repository) {
			return nil
		}
	case !info.IsDir():
		l.wish(dotGit, protected)
		repository = workspace.LinkedRepository(root)
		if repository == "" {
			return nil
		}
		if !workspace.Within(root, repository) {
			l.top = repository
			l.wish(repository, work)
		}
	}
	if work != writable {
		return nil
	}
	if lasting {
		l.wish(repository, protected)
		return nil
	}
	l.gitDir = repository
	return l.settings(repository)
}

// keepWorktrees puts a file that cannot be opened where each absent worktree has
// its .git. Else git would take that worktree for deleted, and prune its HEAD and index.
func (l *layout) keepWorktrees() {
	if l.gitDir == "" {
		return
	}
	for _, root := range workspace.OtherWorktrees(l.workspace.Root) {
		if dotGit := filepath.Join(root, ".git"); !isDir(dotGit) && !l.shows(dotGit) {
			l.wishes[dotGit] |= readable | hidden
		}
	}
}

// settings protects a repository's settings, and those of its worktrees and submodules.
func (l *layout) settings(dir string) error {
	if !isDir(dir) {
		return nil
	}
	// Only what exists can be mounted, and an empty hooks folder means nothing to git.
	err := inFolder(l.top, dir, func(root *os.Root) error { return root.Mkdir("hooks", 0o777) })
	if errors.Is(err, fs.ErrPermission) {
		l.wish(dir, protected) // or a command could chmod it
		return nil
	}
	if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("cannot protect git's hooks: %w", err)
	}
	l.hold(dir, "hooks", "config", "config.worktree", "commondir")
	for _, worktree := range l.subfolders(filepath.Join(dir, "worktrees")) {
		l.hold(worktree, "config.worktree", "commondir", "gitdir")
	}
	return l.modules(filepath.Join(dir, "modules"))
}

// modules finds the submodules' repositories, whose names may hold slashes.
func (l *layout) modules(dir string) error {
	for _, sub := range l.subfolders(dir) {
		protect := l.modules
		if _, err := os.Lstat(filepath.Join(sub, "config")); err == nil && !isDir(filepath.Join(sub, "config")) {
			protect = l.settings
		}
		if err := protect(sub); err != nil {
			return err
		}
	}
	return nil
}

// subfolders lists the folders in dir, following no link. If it cannot, it
// protects all of dir.
func (l *layout) subfolders(dir string) []string {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil
	}
	entries, err := workspace.List(dir)
	if err != nil {
		l.wish(dir, protected)
	}
	var folders []string
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, filepath.Join(dir, entry.Name()))
		}
	}
	return folders
}

// hold keeps the named entries of dir as they are.
func (l *layout) hold(dir string, names ...string) {
	for _, name := range names {
		l.wish(filepath.Join(dir, name), protected)
		l.pin(filepath.Join(dir, name))
	}
}

// pin remembers a path if it is a link or is absent.
func (l *layout) pin(path string) {
	if link, err := os.Readlink(path); err == nil || errors.Is(err, fs.ErrNotExist) {
		l.pins = append(l.pins, pin{l.top, path, link})
	}
}
