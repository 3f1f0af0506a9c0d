package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bridle/bridle/internal/workspace"
)

// protectGit lets a command commit, but not change what git runs: the user's next
// git command would run that outside the sandbox.
//
// A lasting command cannot commit. It runs while the user works, and when the
// user's git replaces a protected file, the mount that protected it is gone.
func (l *layout) protectGit(root string, work access, lasting bool) error {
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
		l.request(dotGit, protected)
		repository = workspace.LinkedRepository(root)
		if repository == "" {
			return nil
		}
		if !workspace.Within(root, repository) {
			l.top = repository
			l.request(repository, work)
		}
	}
	if work != writable {
		return nil
	}
	if lasting {
		l.request(repository, protected)
		return nil
	}
	l.gitDir = repository
	l.protectSharedPacks(filepath.Join(repository, "objects", "pack"))
	return l.protectSettings(repository)
}

var gitPatternSpecial = strings.NewReplacer(`\`, "?", "*", "?", "[", "?", "'", "?", "=", "?", "\n", "?")

// leaveBranchesUntracked keeps git from recording a new branch's upstream in the workspace's repository.
// It cannot write that to the configuration, and would stop with the files switched, but not the branch.
func (l *layout) leaveBranchesUntracked(cache string) {
	const name = ".gitconfig"
	if l.gitDir == "" || !putInCache(cache, name, "[branch]\n\tautoSetupMerge = false\n") {
		return
	}
	file := strings.ReplaceAll(filepath.Join(cache, name), "'", `'\''`)
	l.env = append(l.env, fmt.Sprintf("GIT_CONFIG_PARAMETERS='includeif.gitdir:%s.path=%s' 'includeif.gitdir:%[1]s/.path=%[2]s'", gitPatternSpecial.Replace(l.gitDir), file))
}

// protectSharedPacks keeps a command from overwriting the packs that share their bytes
// with a checkpoint, or with another clone.
func (l *layout) protectSharedPacks(dir string) {
	const most = 64
	entries, _ := workspace.List(dir) // a new repository has none
	for _, entry := range entries[:min(len(entries), most)] {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && workspace.HardLinks(info) > 1 {
			l.request(filepath.Join(dir, entry.Name()), protected)
		}
	}
}

// keepWorktrees puts a file that cannot be opened where each absent worktree has
// its .git. Else git would take that worktree for deleted, and prune its HEAD and index.
func (l *layout) keepWorktrees() {
	if l.gitDir == "" {
		return
	}
	for _, root := range workspace.OtherWorktrees(l.workspace.Root) {
		if dotGit := filepath.Join(root, ".git"); !isDir(dotGit) && !l.shows(dotGit) {
			l.requests[dotGit] |= readable | hidden
		}
	}
}

// protectSettings protects a repository's settings, and those of its worktrees and submodules.
func (l *layout) protectSettings(dir string) error {
	if !isDir(dir) {
		return nil
	}
	// Only what exists can be mounted, and an empty hooks folder means nothing to git.
	err := inFolder(l.top, dir, func(root *os.Root) error { return root.Mkdir("hooks", 0o777) })
	if errors.Is(err, fs.ErrPermission) {
		l.request(dir, protected) // or a command could chmod it
		return nil
	}
	if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("cannot protect git's hooks: %w", err)
	}
	l.protectEntries(dir, "hooks", "config", "config.worktree", "commondir")
	for _, worktree := range l.subfolders(filepath.Join(dir, "worktrees")) {
		l.protectEntries(worktree, "config.worktree", "commondir", "gitdir")
	}
	return l.protectModules(filepath.Join(dir, "modules"))
}

// protectModules finds the submodules' repositories, whose names may hold slashes.
func (l *layout) protectModules(dir string) error {
	for _, sub := range l.subfolders(dir) {
		protect := l.protectModules
		if _, err := os.Lstat(filepath.Join(sub, "config")); err == nil && !isDir(filepath.Join(sub, "config")) {
			protect = l.protectSettings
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
		l.request(dir, protected)
	}
	var folders []string
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, filepath.Join(dir, entry.Name()))
		}
	}
	return folders
}

// protectEntries keeps the named entries of dir as they are.
func (l *layout) protectEntries(dir string, names ...string) {
	for _, name := range names {
		l.request(filepath.Join(dir, name), protected)
		l.pin(filepath.Join(dir, name))
	}
}

// pin remembers a path if it is a link or is absent.
func (l *layout) pin(path string) {
	if link, err := os.Readlink(path); err == nil || errors.Is(err, fs.ErrNotExist) {
		l.pins = append(l.pins, pin{l.top, path, link})
	}
}

// pin is a path that must stay as it is, but that no mount can hold: it is a
// link, or it is absent.
type pin struct {
	top  string // the workspace or repository that holds it
	path string
	link string // "" if it is absent
}

// restore puts the path back, and returns an error if it had changed.
func (p pin) restore() error {
	link, err := os.Readlink(p.path)
	if err == nil && link == p.link || p.link == "" && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err = inFolder(p.top, filepath.Dir(p.path), func(dir *os.Root) error {
		name := filepath.Base(p.path)
		if err := dir.RemoveAll(name); err != nil || p.link == "" {
			return err
		}
		return dir.Symlink(p.link, name)
	})
	if err != nil {
		return fmt.Errorf("%s tells git what to run, and may have been changed; the user must look at it before running git: %w", p.path, err)
	}
	return fmt.Errorf("the change to %s was taken back, since it tells git what to run", p.path)
}

// inFolder works in a folder that it reaches from top by no link: a command
// could have pointed one at a place that only Bridle can write.
func inFolder(top, path string, work func(*os.Root) error) error {
	dir, err := workspace.Workspace{Root: top}.OpenDir(path, false)
	if err != nil {
		return err
	}
	defer dir.Close()
	return work(dir)
}
