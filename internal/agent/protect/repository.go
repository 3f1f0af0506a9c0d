package protect

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bridle/bridle/internal/workspace"
)

// This file judges changes to the files that tell git what to run. Git takes any
// folder with a HEAD for a repository, so those need not be under a .git.

const (
	leadsElsewhere = "it leads git to a repository elsewhere, whose configuration and hooks can run a program"
	isHook         = "git runs it as a hook"
)

// controlFiles are a repository's files of configuration, and the one that says where the others are.
var controlFiles = []string{"config", "config.worktree", "commondir"}

// judgeGit is [Observed] for a repository's files. isGits is false for any other path.
func (o observed) judgeGit() (harmless bool, ask string, isGits bool) {
	last := len(o.names) - 1
	name := o.names[last]
	dotGit := slices.Index(o.names, ".git")
	// Under .git/modules and .git/worktrees, repositories lie at any depth.
	nested := dotGit >= 0 && dotGit < last && holdsRepositories(o.names[dotGit+1])
	inRepository := func(n int) bool { return n > 0 && o.names[n-1] == ".git" || isRepository(o.upTo(n)) }

	for at, part := range o.names {
		// Outside .git, many a folder has that name. There only what git itself would run counts.
		if part != "hooks" || dotGit < 0 && at != last && (at != last-1 || !isHookName(name)) {
			continue
		}
		if inRepository(at) || nested && at == last-1 && isHookName(name) {
			harmless, ask = o.judgeHook(at)
			return harmless, ask, true
		}
	}
	switch {
	case name == ".git":
		harmless, ask = o.judgeDotGit()
	case slices.Contains(controlFiles, name) && (nested || inRepository(last)):
		harmless, ask = o.judgeControlFile()
	case name == "config.lock" && inRepository(last):
		harmless = true // git never reads one that it finds
	case name == "head" && dotGit < 0 && o.Exists && !o.Existed && isRepository(o.upTo(last)):
		ask = whatRuns(o.w, o.upTo(last))
	case nested && o.Exists && o.Is&fs.ModeSymlink != 0:
		ask = leadsElsewhere
	case nested:
		// The patterns also take in all of a submodule or a branch that has such a name.
		harmless = slices.ContainsFunc(o.names[dotGit:], func(part string) bool { return part == "hooks" || part == "config" })
	default:
		return false, "", false
	}
	return harmless, ask, true
}

func holdsRepositories(name string) bool { return name == "modules" || name == "worktrees" }

func isHookName(name string) bool {
	name = strings.TrimSuffix(name, ".exe")
	return !strings.Contains(name, ".") && doublestar.MatchUnvalidated(hookNames, name)
}

// isRepository reports whether git may read its configuration from a folder. One
// that a worktree shares needs no HEAD.
func isRepository(dir string) bool {
	return exists(filepath.Join(dir, "HEAD")) || exists(filepath.Join(dir, "objects")) && exists(filepath.Join(dir, "refs"))
}

// ownRepository returns the folders of the workspace's repository: the checkout's
// own, and the one that all its worktrees share.
func ownRepository(w workspace.Workspace) (own, common string) {
	own = filepath.Join(w.Root, ".git")
	own = cmp.Or(workspace.GitPointer(own), own)
	common = cmp.Or(workspace.GitPointer(filepath.Join(own, "commondir")), own)
	return cmp.Or(workspace.Follow("", own), own), cmp.Or(workspace.Follow("", common), common)
}

// isOwn reports whether a folder is the workspace's repository.
func (o observed) isOwn(dir string) bool {
	own, common := ownRepository(o.w)
	return dir == own || dir == common
}

// wentWhole reports whether a repository is gone, and was not the workspace's.
func (o observed) wentWhole(dir string) bool { return !isRepository(dir) && !o.isOwn(dir) }

// judgeHook judges a change in the folder of hooks that has the given place among the names.
func (o observed) judgeHook(at int) (harmless bool, ask string) {
	last := len(o.names) - 1
	switch {
	case o.Exists && o.Is.IsDir():
		return !o.Existed, ""
	case !o.Exists && (o.Was.IsDir() || o.wentWhole(o.upTo(at))):
		return true, ""
	case strings.HasSuffix(o.names[last], ".sample") && !isLinkedFrom(o.upTo(at+1), o.absolute()):
		return true, ""
	case !o.Exists:
		return false, ""
	}
	return false, isHook
}

// isLinkedFrom reports whether a link in a folder leads to a file.
func isLinkedFrom(dir, file string) bool {
	entries, _ := os.ReadDir(dir + "/")
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		if entry.Type() != fs.ModeSymlink {
			return false
		}
		target, _ := workspace.Real(filepath.Join(dir, entry.Name()))
		return target == file
	})
}

func (o observed) judgeDotGit() (harmless bool, ask string) {
	dir := o.upTo(len(o.names) - 1)
	switch {
	case !o.Exists:
		return dir != o.w.Root || o.Was.IsDir(), ""
	case o.Is.IsDir():
		return !o.Existed || dir != o.w.Root, ""
	case dir == o.w.Root:
		return false, leadsElsewhere
	}
	target, ok := o.After(), true
	if o.Is.IsRegular() {
		target, ok = strings.CutPrefix(strings.TrimRight(o.text(), "\r\n"), "gitdir: ")
	}
	if !ok || !o.isJudged(plainTarget(dir, target)) {
		return false, leadsElsewhere
	}
	return true, ""
}

// plainTarget returns the real path that target names from dir. It returns "" if
// nothing is there, or if the way could be changed by means of a link.
func plainTarget(dir, target string) string {
	if target != path.Clean(target) {
		return ""
	}
	full := filepath.FromSlash(target)
	if !filepath.IsAbs(full) {
		full = filepath.Join(dir, full)
	}
	if workspace.Follow("", full) != full {
		return ""
	}
	return full
}

// isJudged reports whether a folder is the repository of a worktree or a submodule,
// in a place where changes are judged.
func (o observed) isJudged(dir string) bool {
	if dir == "" {
		return false
	}
	_, common := ownRepository(o.w)
	if workspace.Within(filepath.Join(common, "modules"), dir) || workspace.Within(filepath.Join(common, "worktrees"), dir) {
		return true
	}
	if !o.w.Holds(dir) {
		return false
	}
	name := "/" + o.w.Name(dir)
	if strings.Contains(name, "/.git/modules/") || strings.Contains(name, "/.git/worktrees/") {
		return true
	}
	return sharesParent(dir, workspace.ReadSmall(filepath.Join(dir, "commondir"))) && whatRuns(o.w, filepath.Dir(filepath.Dir(dir))) == ""
}

// sharesParent reports whether a commondir in dir is what git writes for a worktree.
func sharesParent(dir, commondir string) bool {
	worktrees := filepath.Dir(dir)
	return strings.TrimRight(commondir, "\r\n") == "../.." && filepath.Base(worktrees) == "worktrees" && isRepository(filepath.Dir(worktrees))
}

func (o observed) judgeControlFile() (harmless bool, ask string) {
	last := len(o.names) - 1
	dir, name := o.upTo(last), o.names[last]
	switch {
	case !o.Exists && (o.Was.IsDir() || o.wentWhole(dir)):
		return true, ""
	case !o.Exists:
		return name == "config.worktree" && o.Was.IsRegular() && len(unlistedSettings(o.w, dir, o.Before())) == 0, ""
	case o.Is.IsDir():
		return !o.Existed, ""
	}
	before := ""
	if o.Existed && o.Was.IsRegular() {
		before = o.Before()
	} else if o.Existed && o.isOwn(dir) {
		return false, "" // what the link led to is not known
	}
	ask = controlRuns(o.w, o.absolute(), before, o.text())
	return ask == "", ask
}

// text returns a regular file's content after the change, from the disk if it was not kept.
func (o observed) text() string {
	if text := o.After(); text != "" {
		return text
	}
	return workspace.ReadSmall(o.absolute())
}

// controlRuns says how a change to one of the [controlFiles] may have git run a program, or returns "".
func controlRuns(w workspace.Workspace, file, before, after string) string {
	const longest = 1 << 20
	dir := filepath.Dir(file)
	info, err := os.Lstat(file)
	switch {
	case os.IsNotExist(err), err == nil && info.IsDir():
		return ""
	case err != nil || !info.Mode().IsRegular() || info.Size() > longest || after == "" && info.Size() > 0:
		return "git takes its configuration from it, and it is not a small, plain file"
	case !strings.EqualFold(filepath.Base(file), "commondir"):
		return changedSetting(w, dir, before, after)
	case !sharesParent(dir, after):
		return leadsElsewhere
	}
	return ""
}

// whatRuns says how the repository in a folder may run a program, or returns "".
func whatRuns(w workspace.Workspace, dir string) string {
	for _, name := range controlFiles {
		file := filepath.Join(dir, name)
		if why := controlRuns(w, file, "", workspace.ReadSmall(file)); why != "" {
			return "it makes a git repository of its folder, and of " + name + " there: " + why
		}
	}
	hooks := filepath.Join(dir, "hooks")
	entries, _ := os.ReadDir(hooks + "/")
	if isLink(w, hooks) || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return isHookName(strings.ToLower(entry.Name())) }) {
		return "it makes a git repository of its folder, which has hooks"
	}
	return ""
}
