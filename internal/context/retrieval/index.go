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
	// trustWatch is how long a silent watch stands in for a walk. It misses a few
	// kinds of change, such as a write through a memory map.
	trustWatch = time.Minute
	// coarsestClock is how long after a write another may leave a file's times as they were.
	coarsestClock = 2 * time.Second
	// A transaction takes in twice the text of the one before, within these bounds,
	// so that a short session too leaves something for the next.
	firstBatch, largestBatch = 256 << 10, 4 << 20

	lockPoll = 10 * time.Millisecond
)

// index is a workspace's index, as the sessions with one set of read rules see it.
type index struct {
	dir    string
	ws     workspace.Workspace
	limits recipe.IndexLimits
	// own is what those sessions may not read. known adds what their sub-agents may not.
	own, known bars
	// status says what a search is waiting for, and holds how the last refresh ended.
	status, holds atomic.Pointer[string]

	// turn is held, with the folder's lock, for the use of all below.
	turn chan struct{}
	// disk holds what no session's rules cover. private, which is in memory,
	// holds what only the rules of others do.
	disk, private store
	barred        bars
	watch         watch
	walks         int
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
	at         time.Time
	generation int64
	bars       string
}

func newIndex(dir string, ws workspace.Workspace, limits recipe.IndexLimits, own, known bars) *index {
	return &index{dir: dir, ws: ws, limits: limits, own: own, known: known, turn: make(chan struct{}, 1), disk: store{path: filepath.Join(dir, "index.db")}}
}

func (x *index) stores() []*store { return []*store{&x.disk, &x.private} }

func (x *index) fileCount() int { return len(x.disk.byID) + len(x.private.byID) }

func (x *index) close() {
	x.private.close()
	x.watch.close()
}

func (x *index) report(format string, args ...any) { x.status.Store(new(fmt.Sprintf(format, args...))) }

// with runs f on the open index, which no other process then uses, and which
// holds nothing that is barred. If it proves unusable, f runs again on a new one.
func (x *index) with(ctx context.Context, f func() error) error {
	select {
	case x.turn <- struct{}{}:
		defer func() { <-x.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer x.status.Store(nil)
	if err := os.MkdirAll(x.dir, 0o700); err != nil {
		return err
	}
	// The holder of the lock must learn of new bars without waiting for its own end.
	if _, err := x.known.share(x.dir); err != nil {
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
		err := x.disk.open()
		if err == nil {
			err = x.obey()
		}
		if err == nil {
			err = safecall.Catch(f) // indexing also runs in the background, where no gate would catch a panic
		}
		return err
	}
	err := attempt()
	if unusable(err) {
		x.private.close()
		x.private, x.fresh = store{}, freshness{}
		if err = x.disk.discard(); err == nil {
			err = attempt()
		}
	}
	return err
}

// obey learns what is barred now, and purges it.
func (x *index) obey() (err error) {
	if x.barred, err = x.known.share(x.dir); err != nil {
		return err
	}
	return x.disk.purge(x.barred)
}

// pending is a file that must be read.
type pending struct {
	path  string
	stamp int64
	size  int64
}

// refresh takes in every change to the workspace. If ctx ends, it keeps the batches that are done.
func (x *index) refresh(ctx context.Context) error {
	for {
		quiet, bars := x.watch.quiet(), x.barred.key()
		if quiet && x.fresh.generation == x.disk.generation && x.fresh.bars == bars && time.Since(x.fresh.at) < trustWatch {
			return nil
		}
		x.fresh = freshness{}
		start := time.Now()
		todo, err := x.survey(ctx)
		batch := int64(firstBatch)
		for _, s := range x.stores() {
			for total := len(todo[s]); err == nil && len(todo[s]) > 0 && x.barred.key() == bars; batch = min(2*batch, largestBatch) {
				x.report("indexing the workspace: %d of %d files", total-len(todo[s]), total)
				if todo[s], err = x.takeIn(ctx, s, todo[s], batch); err == nil {
					err = x.obey()
				}
			}
		}
		if err != nil {
			return err
		}
		if x.barred.key() == bars {
			x.fresh = freshness{start, x.disk.generation, bars}
			x.holds.Store(new(fmt.Sprintf("the index holds %d of the workspace's files", x.fileCount())))
			return nil
		}
	}
}

// survey walks the workspace. It removes the files that are gone, and returns
// those that may have changed.
func (x *index) survey(ctx context.Context) (map[*store][]pending, error) {
	todo, count, recent := map[*store][]pending{}, 0, time.Now().Add(-coarsestClock)
	x.walks, x.leftOut = x.walks+1, omissions{}
	tree := files.Tree{
		Readable: func(path string) bool {
			covered := x.own.covers(path)
			x.leftOut.hidden = x.leftOut.hidden || covered
			return !covered
		},
		Folder: func(path string) { x.watch.add(filepath.Join(x.ws.Root, path)) },
		File: func(path string, info fs.FileInfo) bool {
			if info.Size() > int64(x.limits.MaxFileSize) {
				x.leftOut.tooLarge++
				return true
			}
			if count++; count > x.limits.MaxFiles {
				x.leftOut.tooMany = true
				return false
			}
			s, stamp := &x.disk, stampOf(info, recent)
			if len(x.barred.globs) > len(x.own.globs) && x.barred.covers(path) {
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
func stampOf(info fs.FileInfo, recent time.Time) int64 {
	changed := workspace.ChangeTime(info)
	if changed.After(recent) {
		return 0
	}
	const prime = 1099511628211
	return ((changed.UnixNano()*prime+info.ModTime().UnixNano())*prime+info.Size())<<1 | 1
}

// takeIn reads and stores one batch, and returns the files that are left.
func (x *index) takeIn(ctx context.Context, s *store, todo []pending, batch int64) ([]pending, error) {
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
		f, old := &file{path: p.path, stamp: p.stamp, digest: sum(text)}, s.byPath[p.path]
		switch {
		case old == nil:
			c.added = append(c.added, analyze(f, text))
		case old.digest != f.digest:
			c.removed, c.added = append(c.removed, old), append(c.added, analyze(f, text))
		case old.stamp != f.stamp:
			old.stamp, c.restamped = f.stamp, append(c.restamped, old)
		}
	}
	return todo, s.apply(ctx, c)
}

func (x *index) text(path string) (string, error) {
	return files.Text(x.ws, path, int64(x.limits.MaxFileSize))
}

func sum(text string) digest { return sha256.Sum256([]byte(text)) }

// doubt has the next refresh read some files again, whatever their stamps say.
func (x *index) doubt(paths []string) {
	for _, path := range paths {
		for _, s := range x.stores() {
			if f := s.byPath[path]; f != nil {
				f.stamp, x.fresh = 0, freshness{}
			}
		}
	}
}
