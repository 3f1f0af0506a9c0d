package checkpoint

import (
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/workspace"
)

// This file holds what checkpoints know of git's branches. It reads them from their
// files, so it works on any state, and with a repository that git would refuse.

// refChange is a branch, a tag or a HEAD that has moved. A value is a commit's id, or "".
type refChange struct {
	// Dir is the repository's folder.
	Dir    string `json:"dir"`
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// refs reads those of one state.
type refs struct {
	t       *tracker
	version func(name string) Version
	packs   map[string]map[string]string
}

func (t *tracker) refsNow() *refs {
	return &refs{t: t, version: func(name string) Version { return t.present[name] }}
}

func (r *refs) text(ctx context.Context, name string) string {
	text, _ := r.t.text(ctx, name, r.version(name), maxFile)
	return strings.TrimSpace(text)
}

func (r *refs) packed(ctx context.Context, dir string) map[string]string {
	if r.packs[dir] != nil {
		return r.packs[dir]
	}
	packed := map[string]string{}
	for line := range strings.Lines(r.text(ctx, dir+"/packed-refs")) {
		if value, name, _ := strings.Cut(strings.TrimSpace(line), " "); isCommitID(value) && filepath.IsLocal(name) && strings.HasPrefix(path.Clean(name), "refs/") {
			packed[name] = value
		}
	}
	if r.packs == nil {
		r.packs = map[string]map[string]string{}
	}
	r.packs[dir] = packed
	return packed
}

func isCommitID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// value returns the commit that a ref names. Only HEAD is followed to another ref.
func (r *refs) value(ctx context.Context, dir, name string) string {
	text := r.text(ctx, dir+"/"+name)
	switch branch, symbolic := strings.CutPrefix(text, "ref: refs/"); {
	case symbolic && name == "HEAD":
		return r.value(ctx, commonDir(dir), "refs/"+branch)
	case isCommitID(text):
		return text
	case r.version(dir+"/"+name).Exists() && !r.version(dir+"/"+name).IsDir():
		return ""
	}
	return r.packed(ctx, dir)[name]
}

// refChanges returns the refs that some changes, which lead to the present, have moved.
// A HEAD that names another branch is among them even if its commit is the same.
func (t *tracker) refChanges(ctx context.Context, found changes) (moved []refChange) {
	after := t.refsNow()
	before := &refs{t: t, version: func(name string) Version {
		if c, changed := found[name]; changed {
			return c.Before
		}
		return t.present[name]
	}}
	suspects := map[[2]string]bool{}
	for name, c := range found {
		dir, rest := t.splitGit(name)
		switch {
		case rest == "packed-refs":
			for _, side := range []*refs{before, after} {
				for ref := range side.packed(ctx, dir) {
					suspects[[2]string{dir, ref}] = true
				}
			}
		case rest != "HEAD" && !strings.HasPrefix(rest, "refs/") || c.Before.IsDir() || c.After.IsDir():
			continue
		default:
			suspects[[2]string{dir, rest}] = true
		}
		suspects[[2]string{dir, "HEAD"}], suspects[[2]string{t.gitDir, "HEAD"}] = true, true
	}
	for _, key := range slices.SortedFunc(maps.Keys(suspects), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		c := refChange{key[0], key[1], before.value(ctx, key[0], key[1]), after.value(ctx, key[0], key[1])}
		if _, switched := found[c.Dir+"/HEAD"]; c.Before != c.After || switched && c.Name == "HEAD" {
			moved = append(moved, c)
		}
	}
	return moved
}

// created reports whether some changes made the repository in a folder.
func created(found changes, gitDir string) bool {
	head, changed := found[gitDir+"/HEAD"]
	return changed && !head.Before.Exists()
}

// mergeHeads are the files by which git knows that a merge waits for its commit.
var mergeHeads = strings.Fields("MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD")

// Indivisible says why the call's changes can only be put back together, or returns "".
// With a part gone, git would commit what was not judged, or take work for merged that is not.
func (w *Window) Indivisible() (why string) {
	if w.movedHead() {
		return "it moved git's HEAD"
	}
	for name := range w.found {
		if dir, rest := w.session.t.splitGit(name); slices.Contains(mergeHeads, rest) && !created(w.found, dir) {
			return "it began or ended a merge in git"
		}
	}
	if w.shortenedStash() != "" {
		return "it took work out of git's stash"
	}
	return ""
}

// shortenedStash returns the path of the stash's log if the call took an entry from it, or "".
func (w *Window) shortenedStash() string {
	log := w.found[commonDir(w.session.t.gitDir)+"/logs/refs/stash"]
	if log.After.Size < log.Before.Size {
		return log.Path
	}
	return ""
}

// movedHead reports whether the call moved the HEAD of a repository that was there before it.
func (w *Window) movedHead() bool {
	if slices.ContainsFunc(w.refs, func(c refChange) bool { return c.Name == "HEAD" && !created(w.found, c.Dir) }) {
		return true
	}
	// The refs of a reftable cannot be read here, so any change to them counts.
	list, changed := w.found[w.session.t.gitDir+"/reftable/tables.list"]
	return changed && list.Before.Exists()
}

// Broken says how the call has broken the workspace's own repository, or returns "".
func (w *Window) Broken(ctx context.Context) (how string) {
	t := w.session.t
	common := commonDir(t.gitDir)
	var touched, lostObjects bool
	for name, c := range w.found {
		if name != ".git" && !within(common, name) {
			continue
		}
		dir, rest := t.splitGit(name)
		if dir != t.gitDir && dir != common && name != ".git" {
			continue
		}
		lostObjects = lostObjects || objectName(name) != "" && c.Before.Exists() && !c.Before.sameContent(c.After)
		touched = touched || rest != "index" && !strings.HasPrefix(rest, "logs/") && c.Before.Exists()
	}
	index, hasIndex := w.found[t.gitDir+"/index"]
	if !touched && !hasIndex || created(w.found, t.gitDir) {
		return ""
	}
	if hasIndex && index.After.Exists() && !t.startsWith(t.gitDir+"/index", "DIRC") {
		return "it damaged git's index"
	}
	if !touched {
		return ""
	}
	if workspace.GitDir(t.root) == "" && w.wasRepository(ctx) {
		return "it left the git repository broken, or deleted it"
	}
	var head refChange
	if i := slices.IndexFunc(w.refs, func(c refChange) bool { return c.Dir == t.gitDir && c.Name == "HEAD" }); i >= 0 {
		head = w.refs[i]
	}
	if _, switched := w.found[t.gitDir+"/HEAD"]; head.Before != "" && head.After == "" && !switched {
		return "it deleted the branch that is checked out"
	}
	check := []string{"rev-parse", "--git-dir"}
	switch {
	case lostObjects:
		check = []string{"rev-list", "--objects", "--all", "--quiet", "--missing=allow-promisor"}
	case head.After != "":
		check = []string{"cat-file", "-e", "HEAD^{tree}"}
	}
	// The ceiling keeps git from taking a repository above the workspace for this one.
	env := []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(t.root)}
	err := git{t.root}.run(ctx, env, "", nil, append([]string{"-C", t.root}, check...)...)
	if _, stopped := errors.AsType[process.Stopped](err); err == nil || stopped || errors.Is(err, errNoGit) || !w.wasRepository(ctx) {
		return ""
	}
	return "it left the git repository broken"
}

// wasRepository reports whether the workspace had a repository before the call.
func (w *Window) wasRepository(ctx context.Context) (was bool) {
	t := w.session.t
	_ = w.session.with(ctx, func() error { // without it, nothing is known
		head, changed := w.found[t.gitDir+"/HEAD"]
		was = changed && head.Before.Exists() || !changed && t.present[t.gitDir+"/HEAD"].Exists()
		return nil
	})
	return was
}

func (t *tracker) startsWith(name, start string) bool {
	var opener opener
	defer opener.close()
	file, err := opener.open(t, &file{path: name})
	if err != nil {
		return false
	}
	defer file.Close()
	found, _ := io.ReadAll(io.LimitReader(file, int64(len(start))))
	return string(found) == start
}

// sharedNames are the entries of a repository's folder that belong to no one worktree, or that say what git runs.
var sharedNames = strings.Fields("objects refs logs packed-refs reftable lfs info modules worktrees hooks config config.worktree commondir gitdir")

// dropOtherWorktrees takes out the changes to the HEADs, indexes and branches of checkouts
// outside the workspace. Other agents and the person work there meanwhile. Deletions stay.
func (t *tracker) dropOtherWorktrees(found changes) {
	common := commonDir(t.gitDir)
	if !t.present[common+"/worktrees"].Exists() || !slices.ContainsFunc(slices.Collect(maps.Keys(found)), isGits) {
		return
	}
	for _, root := range workspace.OtherWorktrees(t.root) {
		theirs := t.name(workspace.GitDir(root))
		if workspace.Within(t.root, root) || created(found, theirs) {
			continue
		}
		branch, _ := strings.CutPrefix(strings.TrimSpace(workspace.ReadSmall(t.absolute(theirs+"/HEAD"))), "ref: ")
		maps.DeleteFunc(found, func(name string, c Change) bool {
			dir, rest := t.splitGit(name)
			first, _, _ := strings.Cut(rest, "/")
			own := dir == theirs && rest != "" && (rest == "logs/HEAD" || !slices.Contains(sharedNames, first))
			return c.After.Exists() && (own || name == common+"/"+branch || name == common+"/logs/"+branch)
		})
	}
}
