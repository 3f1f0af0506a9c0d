package protect

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/workspace"
)

// Change is what a call did to one path.
type Change struct {
	// Path is as in an effect: relative to the root, or absolute in a worktree's repository outside it.
	Path            string
	Was, Is         fs.FileMode
	Existed, Exists bool
	// Before and After return the content, or a link's target. They return "" if
	// it is absent, was not kept, or is over 1 MiB.
	Before, After func() string
}

// Observed says how the built-in asks apply to a change that has been made. If it
// is harmless, they are lifted. ask is the reason to ask even if no rule does.
// The disk must be as the change left it. Most paths are settled by name alone.
func Observed(w workspace.Workspace, c Change) (harmless bool, ask string) {
	o := observed{Change: c, w: w, names: strings.Split(strings.ToLower(c.Path), "/")}
	if harmless, ask, isGits := o.judgeGit(); isGits {
		return harmless, ask
	}
	if filepath.IsAbs(c.Path) {
		return false, ""
	}
	dependency := slices.IndexFunc(o.names, func(name string) bool { return slices.Contains(dependencyFolders, name) })
	if at := slices.IndexFunc(o.names, runsAnywhere); at > 0 {
		inPackage := dependency >= 0 && at > dependency+1
		if inPackage || !c.Exists && holdsNothing(o.upTo(at)) {
			return true, ""
		}
	}
	return dependency < 0 && o.isBareFolder() || o.isNewSecret(), ""
}

// dependencyFolders hold packages, which often ship their authors' editor settings. Nobody works in them.
var dependencyFolders = strings.Fields("node_modules bower_components .pnpm-store .yarn site-packages dist-packages .venv .tox vendor .bundle pods .terraform")

// runsAnywhere reports whether a name starts one of the patterns that hold in every folder.
func runsAnywhere(name string) bool {
	if !strings.HasPrefix(name, ".") || name == ".git" {
		return false
	}
	return slices.ContainsFunc(autoruns, func(a autorun) bool {
		return slices.ContainsFunc(a.anywhere, func(pattern string) bool {
			first, _, _ := strings.Cut(pattern, "/")
			return first == name
		})
	})
}

type observed struct {
	Change
	w workspace.Workspace
	// names are the parts of the path, in lower case, since a file system may ignore case.
	names []string
}

// upTo returns the absolute path of the first n names.
func (o observed) upTo(n int) string {
	path := filepath.FromSlash(strings.Join(strings.Split(o.Path, "/")[:n], "/"))
	if filepath.IsAbs(o.Path) {
		return path
	}
	return filepath.Join(o.w.Root, path)
}

func (o observed) absolute() string { return o.upTo(len(o.names)) }

// isBareFolder reports whether the change made an empty folder, or removed a
// folder. Each file that was in it is a change of its own.
func (o observed) isBareFolder() bool {
	if !o.Exists {
		return o.Was.IsDir()
	}
	return !o.Existed && o.Is.IsDir() && holdsNothing(o.absolute())
}

// isNewSecret reports whether the change made a secret file, which then holds no secret of the person's.
func (o observed) isNewSecret() bool {
	last := len(o.names) - 1
	if o.Existed || !o.Is.IsRegular() || o.w.Secrets == nil || !strings.Contains(o.names[last], ".env") || strings.HasPrefix(o.names[last], ".envrc") {
		return false
	}
	// In a folder such as .devcontainer, it sets up a program that runs later.
	if slices.ContainsFunc(o.names[:last], func(name string) bool { return strings.HasPrefix(name, ".") }) {
		return false
	}
	_, secret := o.w.StandIn(o.absolute())
	return secret
}

// holdsNothing reports whether a path is an empty folder, or is not there.
func holdsNothing(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return os.IsNotExist(err)
	}
	dir, err := os.Open(path + "/") // with the slash, it cannot wait on a pipe
	if err != nil {
		return false
	}
	defer dir.Close()
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
