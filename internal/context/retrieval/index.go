package retrieval

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/tools/files"
	"github.com/bridle/bridle/internal/workspace"
)

const (
	// trustWatch is how long a tree with no changes spares a walk. Its watcher misses a
	// few kinds of change, such as a write through a memory map.
	trustWatch = time.Minute
	// Each transaction indexes twice as much text as the one before, within these
	// bounds. So even a short session saves some work for the next.
	firstBatch, largestBatch = 256 << 10, 4 << 20

	lockPoll = 10 * time.Millisecond
)

// index is a workspace's index, as the sessions with one set of read rules see it.
type index struct {
	dir    string
	ws     workspace.Workspace
	limits recipe.IndexLimits
	// own is what those sessions may not read. withAgents adds what their sub-agents may not.
	own, withAgents exclusions
	// users counts the searchers that hold the index. The pool's lock guards it.
	users int
	// status says what a search is waiting for, and summary how the last refresh ended.
	status, summary atomic.Pointer[string]

	// mutex and the folder's lock guard all the fields below. It is a channel so that a wait can end.
	mutex chan struct{}
	// disk indexes the files that every session may read. private, which is in
	// memory, indexes those that these sessions may read and some other may not.
	disk, private store
	// excluded is what any session of the workspace may not read.
	excluded exclusions
	changes  changes
	walks    int
	// fresh describes the last refresh that finished, unless one has started since.
	fresh   freshness
	leftOut omissions
}

// omissions are what the last walk passed over.
type omissions struct {
	tooLarge int
	// tooMany says that it was cut short, and hidden that the rules covered something.
	tooMany, hidden bool
}

type freshness struct {
	at            time.Time
	generation    int64
	exclusionsKey string
}

func newIndex(dir string, ws workspace.Workspace, limits recipe.IndexLimits, own, withAgents exclusions) *index {
	return &index{
		dir: dir, ws: ws, limits: limits, own: own, withAgents: withAgents,
		mutex: make(chan struct{}, 1), disk: store{path: filepath.Join(dir, "index.db")}, changes: changes{tree: ws.Tree},
	}
}

func (x *index) stores() []*store { return []*store{&x.disk, &x.private} }

func (x *index) fileCount() int { return len(x.disk.byID) + len(x.private.byID) }

func (x *index) close() {
	x.private.close()
	x.changes.close()
}

func (x *index) report(format string, args ...any) { x.status.Store(new(fmt.Sprintf(format, args...))) }

// withLock runs f on the open index, which no other process then uses, and which
// holds nothing that is excluded. If it proves unusable, f runs again on a new one.
func (x *index) withLock(ctx context.Context, f func() error) error {
	select {
	case x.mutex <- struct{}{}:
		defer func() { <-x.mutex }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer x.status.Store(nil)
	if err := os.MkdirAll(x.dir, 0o700); err != nil {
		return err
	}
	// Publish before waiting, so that the lock's holder obeys between its batches.
	if _, err := x.withAgents.publish(x.dir); err != nil {
		return err
	}
	x.report("waiting for another session that is indexing the workspace")
	lock := flock.New(filepath.Join(x.dir, "index.lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer lock.Close()
	x.report("looking for changed files")

	attempt := func() error {
		defer x.disk.close()
		if err := x.disk.open(); err != nil {
			return err
		}
		if err := x.applyExclusions(); err != nil {
			return err
		}
		return safecall.Catch(f) // indexing also runs in the background, where no gate would catch a panic
	}
	if err := attempt(); !unusable(err) {
		return err
	}
	x.private.close()
	x.private, x.fresh = store{}, freshness{}
	if err := x.disk.discard(); err != nil {
		return err
	}
	return attempt()
}

// applyExclusions reads the present exclusions, and removes what they cover from the disk.
func (x *index) applyExclusions() (err error) {
	x.excluded, err = x.withAgents.publish(x.dir)
	if err != nil {
		return err
	}
	return x.disk.purge(x.excluded)
}

// pending is a file that must be read.
type pending struct {
	path  string
	stamp int64
	size  int64
}

// refresh indexes every change to the workspace. If ctx ends, it keeps the batches that are done.
func (x *index) refresh(ctx context.Context) error {
	for {
		quiet, key := x.changes.quiet(ctx), x.excluded.key()
		if quiet && x.fresh.generation == x.disk.generation && x.fresh.exclusionsKey == key && time.Since(x.fresh.at) < trustWatch {
			return nil
		}
		x.fresh = freshness{}
		start := time.Now()
		todo, err := x.findChanges(ctx)
		if err == nil {
			err = x.indexAll(ctx, todo, key)
		}
		if err != nil {
			return err
		}
		if x.excluded.key() == key {
			x.fresh = freshness{start, x.disk.generation, key}
			x.summary.Store(new(fmt.Sprintf("the index holds %d of the workspace's files", x.fileCount())))
			return nil
		}
	}
}

// indexAll indexes files in batches. It stops early if another session adds an
// exclusion, which changes their key.
func (x *index) indexAll(ctx context.Context, todo map[*store][]pending, key string) (err error) {
	batch := int64(firstBatch)
	for _, s := range x.stores() {
		left, total := todo[s], len(todo[s])
		for len(left) > 0 && x.excluded.key() == key {
			x.report("indexing the workspace: %d of %d files", total-len(left), total)
			left, err = x.indexBatch(ctx, s, left, batch)
			if err != nil {
				return err
			}
			if err := x.applyExclusions(); err != nil {
				return err
			}
			batch = min(2*batch, largestBatch)
		}
	}
	return nil
}

// findChanges walks the workspace. It removes the files that are gone, and returns
// those that may have changed.
func (x *index) findChanges(ctx context.Context) (map[*store][]pending, error) {
	todo, count := map[*store][]pending{}, 0
	x.walks++
	x.leftOut, x.changes.walked = omissions{}, map[string]bool{}
	tree := files.Tree{
		Readable: func(path string) bool {
			covered := x.own.covers(path)
			x.leftOut.hidden = x.leftOut.hidden || covered
			return !covered
		},
		Folder: func(path string) { x.changes.walked[path] = true },
		File: func(path string, info fs.FileInfo) bool {
			if info.Size() > int64(x.limits.MaxFileSize) {
				x.leftOut.tooLarge++
				return true
			}
			count++
			if count > x.limits.MaxFiles {
				x.leftOut.tooMany = true
				return false
			}
			s, stamp := &x.disk, stampOf(info)
			if len(x.excluded.globs) > len(x.own.globs) && x.excluded.covers(path) {
				s = &x.private
			}
			f := s.byPath[path]
			if f != nil {
				f.walk = x.walks
			}
			if f == nil || f.stamp != stamp || stamp == 0 {
				todo[s] = append(todo[s], pending{path, stamp, info.Size()})
			}
			return true
		},
	}
	if err := tree.Walk(ctx, x.ws); err != nil {
		return nil, err
	}
	for _, s := range x.stores() {
		var gone change
		for _, f := range s.byID {
			if f.walk != x.walks {
				gone.removed = append(gone.removed, f)
			}
		}
		if err := s.apply(ctx, gone); err != nil {
			return nil, err
		}
	}
	if len(todo[&x.private]) > 0 && x.private.db == nil {
		return todo, x.private.open()
	}
	return todo, nil
}

// stampOf returns 0 for a file that could change again and look the same.
func stampOf(info fs.FileInfo) int64 {
	if !workspace.Settled(info) {
		return 0
	}
	const prime = 1099511628211
	return ((workspace.ChangeTime(info).UnixNano()*prime+info.ModTime().UnixNano())*prime+info.Size())<<1 | 1
}

// indexBatch reads and stores one batch, and returns the files that are left.
func (x *index) indexBatch(ctx context.Context, s *store, todo []pending, batch int64) ([]pending, error) {
	const perFile = 2 << 10 // so that a batch of tiny files ends too
	var c change
	for size := int64(0); len(todo) > 0 && size < batch; todo = todo[1:] {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		p := todo[0]
		size += p.size + perFile
		text, err := x.text(p.path)
		if err != nil {
			p.stamp = 0
		}
		f, old := &file{path: p.path, stamp: p.stamp, digest: digestOf(text)}, s.byPath[p.path]
		switch {
		case old == nil:
			c.added = append(c.added, analyze(f, text))
		case old.digest != f.digest:
			c.removed = append(c.removed, old)
			c.added = append(c.added, analyze(f, text))
		case old.stamp != f.stamp:
			old.stamp = f.stamp
			c.restamped = append(c.restamped, old)
		}
	}
	return todo, s.apply(ctx, c)
}

func (x *index) text(path string) (string, error) {
	return files.Text(x.ws, path, int64(x.limits.MaxFileSize))
}

func digestOf(text string) digest { return sha256.Sum256([]byte(text)) }

// markStale has the next refresh read some files again, whatever their stamps say.
func (x *index) markStale(paths []string) {
	for _, path := range paths {
		for _, s := range x.stores() {
			if f := s.byPath[path]; f != nil {
				f.stamp, x.fresh = 0, freshness{}
			}
		}
	}
}
