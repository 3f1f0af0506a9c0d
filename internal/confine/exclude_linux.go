package confine

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/workspace"
)

var ignoreSpecial = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")

// exclude has git ignore the hidden files, since git add -A gives up at a file that it
// cannot read, and the stand-ins. Each goes on the list of the nearest repository.
func (v *view) exclude() {
	added := map[string][]string{}
	for _, path := range slices.Sorted(maps.Keys(v.mounts)) {
		if v.mounts[path]&(hidden|replaced) == 0 || !v.workspace.Holds(path) {
			continue
		}
		if top, repository := v.repositoryOf(path); repository != "" {
			added[repository] = append(added[repository], ignoreSpecial.Replace(strings.TrimPrefix(path, top)))
		}
	}
	for repository, patterns := range added {
		v.addToExclude(repository, patterns)
	}
}

// repositoryOf returns the top of the checkout that holds a path, and its
// repository if the command can commit to that.
func (v *view) repositoryOf(path string) (top, repository string) {
	top = v.workspace.Checkout(filepath.Dir(path))
	if top == "" || top == v.workspace.Root {
		return v.workspace.Root, v.gitDir
	}
	repository = filepath.Join(top, ".git")
	if !isDir(repository) {
		repository = workspace.LinkedRepository(top)
	}
	if _, around := v.enclosing(repository); repository == "" || around != writable {
		return top, ""
	}
	return top, repository
}

// addToExclude replaces a repository's own list of files to ignore with a longer one.
func (v *view) addToExclude(gitDir string, added []string) {
	path := filepath.Join(gitDir, "info", "exclude")
	if v.covered(path, hidden) {
		return
	}
	// This follows no link, which could lead to a hidden file.
	top := workspace.Workspace{Root: cmp.Or(v.top, v.workspace.Root)}
	info, err := top.OpenDir(filepath.Dir(path), true)
	if err != nil {
		return
	}
	defer info.Close()
	// Only what exists can be mounted, and an empty list means nothing to git.
	if empty, err := info.OpenFile("exclude", os.O_CREATE|os.O_EXCL, 0o666); err == nil {
		empty.Close()
	}
	const largest = 1 << 20
	if content, err := top.ReadFile(path, largest); err == nil {
		v.mounts[path] = replaced
		v.contents[path] = fmt.Appendf(content, "\n%s\n", strings.Join(added, "\n"))
	}
}
