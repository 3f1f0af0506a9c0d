package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/bridle/bridle/internal/journal/db/sqlite"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/tree"
)

// tracker follows one workspace for all the sessions of a process.
type tracker struct {
	root  string
	trees *tree.Pool
	skip  []string
	// users counts its sessions. The pool's lock guards it.
	users int

	// busy is the lock for all below.
	busy  chan struct{}
	store store
	// followers give the changes in the workspace, and then in its repository if that lies outside.
	followers []follower
	// repository is that one's absolute path. gitDir has the workspace's HEAD, as a [Change] spells it.
	repository, gitDir string
	cover              *cover
	// present is nil until the first scan. waiting holds what has been seen since the last.
	present state
	waiting map[string]tree.Entry
	// exposed holds the files that nothing covers, and no program could make again.
	exposed map[string]struct{}
	// unread holds the folders that have not been listable since the first scan, which was at began.
	unread map[string]bool
	began  int64
	// leftOut counts the files that there was no room to copy.
	leftOut atomic.Int64
	// run is 0 unless the store has the present state, as of delta. Then failure says why not.
	run, delta int64
	running    *flock.Flock
	failure    error

	// mu guards only the list of windows, which is replaced and never changed. So a
	// server can start while a scan is under way.
	mu      sync.Mutex
	windows []*Window
}

func (t *tracker) allWindows() []*Window {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.windows
}

func (t *tracker) addWindow(w *Window) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.windows = append(slices.Clip(t.windows), w)
}

func (t *tracker) dropWindows(drop func(*Window) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.windows = slices.DeleteFunc(slices.Clone(t.windows), drop)
}

type follower struct {
	*tree.Follower
	tree   *tree.Tree
	prefix string
}

// absolute returns a path of a [Change] as the system spells it.
func (t *tracker) absolute(name string) string {
	if filepath.IsAbs(name) {
		return filepath.FromSlash(name)
	}
	return filepath.Join(t.root, filepath.FromSlash(name))
}

// name is the reverse of absolute.
func (t *tracker) name(path string) string { return workspace.Workspace{Root: t.root}.Name(path) }

// with runs work under the tracker's lock and the store's. It runs it even if the store
// cannot be opened, since changes must still be seen.
func (t *tracker) with(ctx context.Context, work func() error) error {
	select {
	case t.busy <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-t.busy }()
	defer t.store.leave()
	if err := t.store.enter(ctx); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		t.fail(err)
	}
	return work()
}

// fail notes that the store no longer has the present state.
func (t *tracker) fail(err error) {
	if !errors.Is(err, errNotOpen) {
		t.failure = fmt.Errorf("no checkpoint can be made, so its changes could not be undone: %w", sqlite.Advise(err))
	}
	t.run = 0
}

func (t *tracker) follow() {
	add := func(dir, prefix string, skip ...string) {
		opened := t.trees.Open(dir, skip...)
		t.followers = append(t.followers, follower{opened.Follow(), opened, prefix})
	}
	add(t.root, "", t.skip...)
	t.gitDir = ".git"
	if linked := workspace.LinkedRepository(t.root); linked != "" {
		t.gitDir = t.name(workspace.GitDir(t.root))
		if !workspace.Within(t.root, linked) && !workspace.Within(linked, t.root) {
			t.repository = filepath.ToSlash(linked)
			add(linked, t.repository+"/")
		}
	}
	t.cover = newCover(t.root, t.followers[0].tree)
	t.waiting, t.exposed = map[string]tree.Entry{}, map[string]struct{}{}
	// No checkpoint outlives its own store.
	if own, _ := workspace.Real(filepath.Dir(t.store.dir)); workspace.Within(t.root, own) {
		t.exposed[t.name(own)] = struct{}{}
	}
	t.unread, t.began = map[string]bool{}, time.Now().UnixNano()
}

// close waits for the work in hand, since a job or a server can end at any time.
func (t *tracker) close() error {
	t.busy <- struct{}{}
	defer func() { <-t.busy }()
	for _, f := range t.followers {
		f.Close()
		f.tree.Close()
	}
	if t.running != nil {
		_ = t.running.Close() // it ends with the descriptor
	}
	return t.store.close()
}

// sync brings the state up to date, and gives each change to the windows that may have made it.
func (t *tracker) sync(ctx context.Context, wanted ...string) error {
	found, err := t.scan(ctx, wanted)
	t.attribute(found)
	return err
}

// scan brings the state up to date, and returns what has changed. It keeps the wanted
// files even if they are not covered. A failure of the store is no error here.
func (t *tracker) scan(ctx context.Context, wanted []string) (changes, error) {
	if err := t.look(ctx, wanted); err != nil || len(t.waiting) == 0 && t.run != 0 {
		return nil, err
	}
	first := t.present == nil
	next, unkept, err := t.versions(ctx, wanted)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	waiting := map[string]tree.Entry{}
	if err != nil {
		t.fail(err)
		for _, f := range unkept {
			waiting[f.path] = t.waiting[f.path]
		}
	}
	t.waiting = waiting
	found := changes{}
	for name, v := range next {
		delete(t.exposed, name)
		if !v.Covered() && v.Mode.IsRegular() && !disposable(name) {
			t.exposed[name] = struct{}{}
		}
		if !first && !t.cameToLight(name, v) {
			found.add(Change{Path: name, Before: t.present[name], After: v})
		} else if v.Unlisted {
			t.unread[name] = true
		}
		if !first {
			t.present.set(name, v)
		}
	}
	maps.DeleteFunc(t.unread, func(name string, _ bool) bool { return !first && !t.present[name].Unlisted })
	if first {
		maps.DeleteFunc(next, func(_ string, v Version) bool { return !v.Exists() })
		t.present = next
	}
	if err == nil {
		t.save(next)
	}
	return found, nil
}

// cameToLight reports whether a path is new only because its folder can now be listed.
func (t *tracker) cameToLight(name string, v Version) bool {
	if len(t.unread) == 0 || t.present[name].Exists() || v.Modified >= t.began {
		return false
	}
	return slices.ContainsFunc(slices.Collect(ancestors(name)), func(dir string) bool { return t.unread[dir] })
}

// look adds to what is waiting.
func (t *tracker) look(ctx context.Context, wanted []string) error {
	if t.followers == nil {
		t.follow()
	}
	clear(t.cover.large)
	newRules := false
	for _, f := range t.followers {
		entries, err := f.Next(ctx)
		if err != nil {
			return err
		}
		for _, e := range entries {
			name := f.prefix + e.Path
			t.waiting[name] = e
			newRules = newRules || t.present != nil && isIgnoreFile(name) && t.cover.folderOf(name) == ""
		}
	}
	again := func(name string, v Version) {
		if _, seen := t.waiting[name]; !seen && v.Held == uncovered {
			stat := tree.Stat{Mode: v.Mode, Size: v.Size, Modified: v.Modified, Changed: v.Changed, Inode: v.Inode}
			t.waiting[name] = tree.Entry{Stat: stat, Settled: v.Settled}
		}
	}
	for _, name := range wanted {
		again(name, t.present[name])
	}
	if newRules {
		t.cover = newCover(t.root, t.followers[0].tree)
		for name, v := range t.present {
			again(name, v)
		}
	}
	return nil
}

// versions makes those of the waiting entries, and keeps their contents. It returns the
// ones that differ from the present, and the files that it had to read.
func (t *tracker) versions(ctx context.Context, wanted []string) (next state, read []*file, _ error) {
	known, first := t.present, t.present == nil
	if first {
		known = t.store.lastState()
	}
	// Without all the objects of the last run, git may lack what it had then.
	trustGit := !first || !t.lacksObjectsOf(known)
	next = state{}
	objectDirs := map[string]bool{}
	var checkout int64
	c := capture{tracker: t, room: maxCopied}
	for _, name := range slices.Sorted(maps.Keys(t.waiting)) {
		e, old := t.waiting[name], known[name]
		v := versionOf(e)
		if object := objectName(name); first && object != "" {
			objectDirs[t.absolute(strings.TrimSuffix(name, object)+"objects")] = true
		}
		hasContent := v.Held == uncovered && (v.Mode.IsRegular() || v.Mode.Type() == fs.ModeSymlink)
		wasKept := old.Held >= copied
		// A file that was kept stays so, or a command could uncover it by having git ignore it.
		if hasContent && (wasKept && !first || slices.Contains(wanted, name) || t.cover.covers(ctx, name)) {
			checkout += v.Size
			var earlier Version
			if wasKept && (old.Held != inGit || trustGit) {
				earlier = old
			}
			if old.Settled && old.Mode == v.Mode && old.sameStatus(v) {
				v.ID, v.Held = old.ID, cmp.Or(earlier.Held, uncovered)
			}
			if v.Held == uncovered {
				read = append(read, &file{name, v, earlier})
			}
			if v.Held == copied {
				c.room -= v.Size
			}
		}
		next[name] = v
	}
	err := c.keep(ctx, slices.Clone(read), checkout, slices.Sorted(maps.Keys(objectDirs)))
	t.leftOut.Add(c.missed)
	for _, f := range read {
		next[f.path] = f.Version
		// A running command may have removed it since its status was read. The next scan will say so.
		if !f.Covered() && f.ID == (id{}) && f.earlier.Exists() && f.same(f.earlier) {
			next[f.path] = f.earlier
		}
	}
	maps.DeleteFunc(next, func(name string, v Version) bool {
		old := t.present[name]
		return v == old || v.Held == object && old.Held == object && v.same(old)
	})
	return next, read, err
}

func (t *tracker) lacksObjectsOf(last state) bool {
	for name, v := range last {
		if _, remains := t.waiting[name]; v.Held == object && !remains {
			return true
		}
	}
	return false
}

// versionOf returns an entry's version, with no content yet.
func versionOf(e tree.Entry) Version {
	switch s := e.Stat; {
	case e.Gone:
		return Version{}
	case s.Mode.IsDir():
		return Version{Held: folder, Mode: s.Mode, Unlisted: s.Unlisted}
	default:
		return Version{Held: uncovered, Mode: s.Mode, Size: s.Size, Modified: s.Modified, Changed: s.Changed, Inode: s.Inode, Settled: e.Settled}
	}
}

// save stores the present state, of which these versions are new.
func (t *tracker) save(next state) {
	var err error
	switch {
	case t.run == 0:
		if t.running != nil {
			_ = t.running.Close() // it ends with the descriptor
		}
		t.run, t.running, err = t.store.startRun(t.present)
		t.delta = 0
		if err == nil {
			t.failure = nil
		}
	case len(next) > 0:
		t.delta, err = t.store.addDelta(t.run, next)
	}
	if err != nil {
		t.fail(err)
	}
}

// ownOutputs are the files that this process prints to.
var ownOutputs = sync.OnceValue(func() (files []fs.FileInfo) {
	for _, out := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := out.Stat(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	return files
})

func (t *tracker) isOwnOutput(c Change) bool {
	if len(ownOutputs()) == 0 || !c.Before.Exists() || c.Before.Inode != c.After.Inode {
		return false
	}
	info, err := os.Lstat(t.absolute(c.Path))
	return err == nil && slices.ContainsFunc(ownOutputs(), func(out fs.FileInfo) bool { return os.SameFile(out, info) })
}

// attribute gives each change to the window that announced it, or else to the calls that
// could have made it, or else to the jobs and servers. What none of them could is the person's.
func (t *tracker) attribute(found changes) {
	windows := t.allWindows()
	if len(windows) == 0 {
		return
	}
	for _, c := range found {
		if t.isOwnOutput(c) {
			continue
		}
		// Of one session's windows, the latest is the innermost.
		var best claim
		owners := map[*Session]*Window{}
		for _, w := range windows {
			claim := w.claim(c)
			if claim > best {
				best = claim
				clear(owners)
			}
			if claim == best && claim != noClaim {
				owners[w.session] = w
			}
		}
		c.Unclear = best == lastingClaim || len(owners) > 1
		for _, w := range owners {
			w.found.add(c)
		}
	}
}
