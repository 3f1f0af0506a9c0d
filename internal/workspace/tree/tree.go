// Package tree keeps the stats of all that lies under a folder, and tells what has changed.
//
// Start at [Pool.Open] and [Follower.Next]. refresh.go brings the cache up to date: from
// the events of watch_linux.go where it can, and else by a walk. select.go keeps sets of paths.
//
// A watcher does not hear of a write through a memory map until that is closed, or of one
// through a hard link outside the tree.
package tree

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
)

// Stat is what the file system says of an entry.
type Stat struct {
	// Modified and Changed are in nanoseconds since 1970. No program can set Changed,
	// but on Windows it is only a copy of Modified, and Inode is 0.
	Size, Modified, Changed int64
	Inode                   uint64
	Mode                    fs.FileMode
	// Unlisted marks a folder that may not be listed. It keeps its last known entries.
	Unlisted bool
}

// Entry is a file, a link, a folder or a special file.
type Entry struct {
	// Path is relative to the root, with forward slashes.
	Path string
	Stat Stat
	Gone bool
	// Settled says that an equal Stat later proves equal content.
	Settled bool
}

// Pool holds the trees that are in use. The zero value is ready.
type Pool struct {
	mu   sync.Mutex
	open map[string]*Tree
}

// Tree is the cache of one folder. It follows no link, and is safe for concurrent use.
// Its methods name a folder as [Entry.Path] does.
type Tree struct {
	root string
	// skipped has the names that are left out, by their folder's path.
	skipped map[string][]string
	pool    *Pool
	key     string
	users   int // the pool's lock guards it

	closed, scanned, unwatched atomic.Bool

	// turn guards all below. It is a channel so that a wait can end.
	turn chan struct{}
	// top is the root. Its folder is nil while there is none.
	top     node
	skimmed map[string]bool
	// watchAbove is the number of entries above which a watcher starts.
	watchAbove int
	// lost says that events may have been lost, so that every folder must be checked.
	lost bool

	// shared also guards the rest, among the goroutines of one refresh.
	shared    sync.Mutex
	watcher   *watcher
	entries   int
	followers map[*Follower]struct{}
	unlisted  map[*folder]struct{}
	// doubt says that a file may have been written through a hard link that has gone.
	doubt bool
	// linked are the inodes that have changed, and that may have other names.
	linked map[uint64]bool
}

// smallTree is how many entries are cheaper to walk than to watch.
const smallTree = 500

var errClosed = errors.New("the workspace's files are no longer followed")

// Open returns the tree of an absolute path, and reads nothing yet. The paths in skip
// are absolute, and neither listed nor watched. Each Open needs one [Tree.Close].
func (p *Pool) Open(root string, skip ...string) *Tree {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := root + "\x00" + strings.Join(skip, "\x00")
	t := p.open[key]
	if t == nil {
		t = &Tree{
			root: root, skipped: map[string][]string{}, pool: p, key: key, turn: make(chan struct{}, 1), skimmed: map[string]bool{},
			watchAbove: smallTree, followers: map[*Follower]struct{}{}, unlisted: map[*folder]struct{}{}, linked: map[uint64]bool{},
		}
		for _, each := range skip {
			if rel, err := filepath.Rel(root, each); err == nil && filepath.IsLocal(rel) {
				dir, name := path.Split(filepath.ToSlash(rel))
				t.skipped[clean(dir)] = append(t.skipped[clean(dir)], name)
			}
		}
		if p.open == nil {
			p.open = map[string]*Tree{}
		}
		p.open[key] = t
	}
	t.users++
	return t
}

// Close lets go of the tree. The last one ends a refresh that is under way.
func (t *Tree) Close() {
	t.pool.mu.Lock()
	t.users--
	last := t.users == 0
	if last {
		delete(t.pool.open, t.key)
	}
	t.pool.mu.Unlock()
	if !last {
		return
	}
	t.closed.Store(true)
	t.lock()
	defer t.unlock()
	t.stopWatching()
	t.top, t.unlisted = node{}, nil
}

func (t *Tree) lock()   { t.turn <- struct{}{} }
func (t *Tree) unlock() { <-t.turn }

func (t *Tree) lockUnlessDone(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case t.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Scanned reports whether the first refresh, which is the slow one, is done. It does not wait.
func (t *Tree) Scanned() bool { return t.scanned.Load() }

// Unwatched reports whether the last refresh had no watcher, so that the next will be a walk.
func (t *Tree) Unwatched() bool { return t.unwatched.Load() }

// Exceeds reports whether the last refresh found more files or more bytes than given under dir.
func (t *Tree) Exceeds(dir string, files int, bytes int64) bool {
	t.lock()
	defer t.unlock()
	n := t.find(clean(dir))
	if n == nil || n.folder == nil {
		return false
	}
	return !n.folder.each(func(_ *folder, n *node) bool {
		if n.folder == nil {
			files--
			bytes -= n.stat.Size
		}
		return files >= 0 && bytes >= 0
	})
}

// Skim has walks check only the folders under dir from now on. They find the names
// that come and go there, but may miss a write to a file.
func (t *Tree) Skim(dir string) {
	t.lock()
	defer t.unlock()
	t.skimmed[clean(dir)] = true
}

// clean returns a relative path with no slash at its end, and "" for the root.
func clean(dir string) string { return path.Clean("/" + dir)[1:] }

func (t *Tree) absolute(rel string) string { return filepath.Join(t.root, filepath.FromSlash(rel)) }
