package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// need is what a refresh must get right.
type need int

const (
	namesOnly need = iota
	namesAndStats
)

// These end a pass, after which the refresh starts again.
var (
	errGrown       = errors.New("the tree is large enough to watch")
	errUnwatchable = errors.New("the tree cannot be watched")
)

// refresh brings the cache up to date. If it fails, the next one makes up for it.
func (t *Tree) refresh(ctx context.Context, n need) error {
	for {
		err := t.catchUp(ctx, n)
		switch {
		case err == nil && t.top.folder != nil && t.top.folder.unlisted:
			return fmt.Errorf("cannot list %s: %w", t.root, fs.ErrPermission)
		case err == nil:
			t.unwatched.Store(t.watcher == nil)
			t.scanned.Store(true)
			return nil
		}
		t.lost = true
		switch {
		case errors.Is(err, errGrown):
			t.watcher, t.watchAbove = newWatcher(t.root), math.MaxInt
		case errors.Is(err, errUnwatchable):
			t.stopWatching()
		default:
			return err
		}
	}
}

func (t *Tree) stopWatching() {
	if t.watcher != nil {
		t.watcher.close()
	}
	t.watcher, t.watchAbove = nil, math.MaxInt
}

func (t *Tree) catchUp(ctx context.Context, n need) error {
	if t.closed.Load() {
		return errClosed
	}
	if t.watcher != nil {
		t.watcher.read(t)
		defer t.watcher.sweep()
	}
	if err := t.checkRoot(); err != nil || t.top.folder == nil {
		return err
	}
	if t.watcher != nil && !t.lost {
		if err := t.run(ctx, pass{}); err != nil {
			return err
		}
	}
	if t.watcher == nil || t.lost {
		if err := t.run(ctx, pass{folders: true, files: n == namesAndStats, skimmed: true}); err != nil {
			return err
		}
		t.lost, t.doubt = false, n == namesOnly
	}
	if t.watcher == nil {
		clear(t.linked)
		return nil
	}
	if n == namesOnly {
		return nil
	}
	return t.checkHardLinks(ctx)
}

// checkRoot does for the root what a visit does for a folder's entries.
func (t *Tree) checkRoot() error {
	now := time.Now()
	top, err := lstat(t.root)
	if err != nil && !isMissing(err) {
		return err
	}
	if t.top.folder != nil && (!top.stat.Mode.IsDir() || top.stat.Inode != t.top.stat.Inode) {
		t.forgetRoot()
	}
	if !top.stat.Mode.IsDir() {
		return nil
	}
	top.settled, top.folder = isSettled(top.stat, now), t.top.folder
	if top.folder == nil {
		top.folder, t.lost = new(folder), true
	}
	if top.stat != t.top.stat || !t.top.settled {
		top.folder.listed = false
	}
	t.top = top
	return nil
}

func (t *Tree) forgetRoot() {
	t.shared.Lock()
	defer t.shared.Unlock()
	t.forgetFolder(t.top.folder)
	t.top = node{}
}

// checkHardLinks finds the files that have changed under another name, for which they get no event.
func (t *Tree) checkHardLinks(ctx context.Context) error {
	for f := range t.unlisted {
		// A link can come and go unheard in a folder that may be entered, but not watched.
		_, err := os.Lstat(t.absolute(f.path) + "/.")
		t.doubt = t.doubt || !errors.Is(err, fs.ErrPermission)
	}
	if len(t.linked) == 0 && !t.doubt {
		return nil
	}
	if len(t.linked) > 0 {
		t.top.folder.each(func(in *folder, n *node) bool {
			if n.folder == nil && t.linked[n.stat.Inode] {
				in.note(n.name, touched)
			}
			return true
		})
	}
	if err := t.run(ctx, pass{folders: t.doubt, files: t.doubt}); err != nil {
		return err
	}
	t.doubt = false
	clear(t.linked)
	return nil
}

// pass is one descent of the tree. It looks at the names with events, and at all in a new folder.
type pass struct {
	// folders and files have it look at every one of those too. skimmed has it look at
	// the folders under a skimmed one.
	folders, files, skimmed bool

	tree  *Tree
	group *errgroup.Group
}

func (t *Tree) run(ctx context.Context, p pass) error {
	p.tree = t
	p.group, ctx = errgroup.WithContext(ctx)
	p.group.SetLimit(runtime.GOMAXPROCS(0))
	// An error that the calling goroutine meets must stop the others too.
	if err := p.visit(ctx, t.top.folder); err != nil {
		p.group.Go(func() error { return err })
	}
	return p.group.Wait()
}

// visit updates a folder, and then the folders in it.
func (p pass) visit(ctx context.Context, f *folder) error {
	t := p.tree
	if t.closed.Load() {
		return errClosed
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if t.skimmed[f.path] {
		p.folders, p.files = p.folders && p.skimmed, false
	}
	wasUnlisted := f.unlisted
	inner, err := p.update(f)
	switch {
	case isMissing(err): // it has just gone, which the next look at its parent will show
		f.listed = false
		return nil
	case isOutOfReach(err):
		t.setUnlisted(f, true)
		return nil
	case err != nil:
		return err
	case wasUnlisted:
		t.setUnlisted(f, false)
		p.folders, p.skimmed = true, true // what has happened under it was not followed
	}
	for _, each := range inner {
		if len(inner) > 1 && p.group.TryGo(func() error { return p.visit(ctx, each) }) {
			continue
		}
		if err := p.visit(ctx, each); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) setUnlisted(f *folder, unlisted bool) {
	t.shared.Lock()
	defer t.shared.Unlock()
	if f.unlisted != unlisted && f.parent != nil {
		t.report(f.parent, f.name(), modified)
	}
	f.unlisted, t.doubt = unlisted, true
	if unlisted {
		t.unlisted[f] = struct{}{}
	} else {
		delete(t.unlisted, f)
	}
}

// update looks at a folder's entries, and returns the folders among them that need a visit.
func (p pass) update(f *folder) ([]*folder, error) {
	t := p.tree
	unwatched := t.watcher != nil && f.watch == 0
	relist := unwatched || f.unlisted || !f.listed && p.folders
	var names []string
	if !relist {
		names = p.namesToCheck(f)
		if len(names) == 0 && f.listed { // else its mode may have changed, which opening it shows
			return nil, nil
		}
	}
	if relist && t.watcher != nil {
		if err := t.watch(f); err != nil {
			return nil, err
		}
	}
	dir, err := openDir(t.absolute(f.path))
	if err != nil {
		return nil, err
	}
	defer dir.close()
	if relist {
		names, err = dir.names()
		if err != nil {
			return nil, err
		}
		slices.Sort(names)
	}
	if relist && t.outgrows(len(names)-len(f.nodes)) {
		return nil, errGrown
	}
	found, err := statAll(dir, names, t.skipped[f.path])
	if err != nil {
		return nil, err
	}
	t.shared.Lock()
	defer t.shared.Unlock()
	if relist {
		names = f.knownNames()
		f.listed = true
	}
	return t.merge(f, names, found), nil
}

// namesToCheck returns, in order, the names that a pass looks at in a folder that it does not list.
func (p pass) namesToCheck(f *folder) []string {
	names := slices.Collect(maps.Keys(f.events))
	if p.folders {
		for i := range f.nodes {
			if p.files || f.nodes[i].folder != nil {
				names = append(names, f.nodes[i].name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (f *folder) knownNames() []string { return pass{folders: true, files: true}.namesToCheck(f) }

func (t *Tree) watch(f *folder) error {
	number, err := t.watcher.add(t.absolute(f.path))
	if err != nil {
		return err
	}
	t.shared.Lock()
	defer t.shared.Unlock()
	t.doubt = t.doubt || f.watch != number // until now, a link could come and go unheard
	return t.watcher.assign(f, number)
}

// outgrows reports whether some more entries make the tree worth a watcher.
func (t *Tree) outgrows(more int) bool {
	t.shared.Lock()
	defer t.shared.Unlock()
	return t.entries+max(more, 0) > t.watchAbove
}

// statAll returns the nodes of those names that exist, and are not to be skipped.
func statAll(dir directory, names, skip []string) ([]node, error) {
	found, now := make([]node, 0, len(names)), time.Now()
	for _, name := range names {
		n, err := dir.lstat(name)
		switch {
		case isMissing(err), slices.Contains(skip, name):
		case isOutOfReach(err):
			if _, err := dir.lstat("."); err != nil {
				return nil, err
			}
			// Only this entry is, as another user's FUSE mount would be.
			found = append(found, node{name: name, stat: Stat{Mode: fs.ModeIrregular}})
		case err != nil:
			return nil, err
		default:
			n.name, n.settled = name, isSettled(n.stat, now)
			found = append(found, n)
		}
	}
	return found, nil
}

// merge puts the found nodes into a folder, and removes the expected names that are not
// among them. Both are sorted. It returns the folders that were found. The caller holds t.shared.
func (t *Tree) merge(f *folder, expected []string, found []node) (inner []*folder) {
	var gone []*node
	rest := found
	for _, name := range expected {
		for len(rest) > 0 && rest[0].name < name {
			rest = rest[1:]
		}
		if len(rest) > 0 && rest[0].name == name {
			continue
		}
		t.doubt = t.doubt || f.events[name]&written != 0
		if old := f.child(name); old != nil {
			t.forget(f, old)
			gone = append(gone, old)
		}
	}
	fresh := found[:0]
	for _, n := range found {
		old := f.child(n.name)
		t.succeed(f, old, &n)
		if n.folder != nil {
			inner = append(inner, n.folder)
		}
		if old == nil {
			fresh = append(fresh, n)
		} else {
			*old = n
		}
	}
	for _, n := range gone {
		n.name = ""
	}
	if len(gone) > 0 {
		f.nodes = slices.DeleteFunc(f.nodes, func(n node) bool { return n.name == "" })
	}
	switch {
	case len(f.nodes) == 0:
		f.nodes = fresh
	case len(fresh) > 0:
		f.nodes = append(f.nodes, fresh...)
		slices.SortFunc(f.nodes, func(a, b node) int { return strings.Compare(a.name, b.name) })
	}
	f.events = nil
	return inner
}

// succeed reports how n differs from old, which had its name and may be nil. It gives n its folder.
func (t *Tree) succeed(in *folder, old, n *node) {
	e := in.events[n.name]
	if e != 0 && n.linked {
		t.linked[n.stat.Inode] = true
	}
	if old != nil && (e&replaced != 0 || old.stat.Inode != n.stat.Inode || old.stat.Mode.Type() != n.stat.Mode.Type()) {
		t.forget(in, old)
		old = nil
	}
	if old == nil {
		if n.stat.Mode.IsDir() {
			n.folder = &folder{parent: in, path: in.join(n.name)}
		}
		t.report(in, n.name, added)
		return
	}
	n.name, n.folder = old.name, old.folder
	if e == 0 && old.stat == n.stat && old.settled {
		n.settled = true
		return
	}
	if e != 0 && old.linked {
		t.linked[old.stat.Inode] = true
	}
	if n.folder != nil {
		n.folder.listed = false
	}
	t.report(in, n.name, modified)
}

// isSettled reports whether a change after now would get a later time than the last one.
// A file system that keeps no fractions may count in steps of two seconds.
func isSettled(s Stat, now time.Time) bool {
	step := 50 * time.Millisecond
	if s.Changed%int64(time.Second) == 0 {
		step = 2 * time.Second
	}
	return now.UnixNano()-s.Changed > int64(step)
}

// isMissing reports whether an error says that a path is not there, or is no folder.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

// isOutOfReach reports whether an error says that a path cannot be read, however often one tries.
func isOutOfReach(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.ENOTCONN) || errors.Is(err, syscall.ESTALE)
}
