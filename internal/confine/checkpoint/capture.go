package checkpoint

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/internal/workspace"
)

// file is a path whose version is being made.
type file struct {
	path string
	Version
	// earlier is its last version, if that was kept.
	earlier Version
}

func bySize(a, b *file) int { return cmp.Compare(a.Size, b.Size) }

// capture keeps the contents of the files that one scan found.
type capture struct {
	*tracker
	// room is what may still be copied, and missed counts the files that found none.
	room, missed int64
}

func (c *capture) spend(f *file) bool {
	if f.Size > c.room {
		c.missed++
		return false
	}
	c.room -= f.Size
	return true
}

// keep fills in the contents of covered files. With the first state of a run it looks for
// them in git, in whose folders of objects they may be. Even if the store fails, each
// file that could be read has its ID.
func (c *capture) keep(ctx context.Context, files []*file, checkout int64, objectDirs []string) error {
	var objects, ordinary []*file
	for _, f := range files {
		if f.Mode.IsRegular() && objectName(f.path) != "" {
			objects = append(objects, f)
		} else {
			ordinary = append(ordinary, f)
		}
	}
	const leastRoom, shareOfCheckout = 256 << 10, 50
	taken, err := c.holdObjects(ctx, objects, max(leastRoom, checkout/shareOfCheckout))
	ordinary = slices.DeleteFunc(append(ordinary, taken...), func(f *file) bool { return f.Size > maxFile })
	c.hashAll(ctx, ordinary)
	ordinary = slices.DeleteFunc(ordinary, func(f *file) bool {
		if f.ID != (id{}) && f.ID == f.earlier.ID && f.earlier.Held != object {
			f.Held = f.earlier.Held
		}
		return f.ID == id{} || f.Covered()
	})
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return err
	}
	c.findInGit(ctx, ordinary, objectDirs)
	return c.copyAll(ctx, slices.DeleteFunc(ordinary, func(f *file) bool { return f.Held == inGit }))
}

func (c *capture) hashAll(ctx context.Context, files []*file) {
	const filesPerTask = 256
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(files, filesPerTask) {
		group.Go(func() error {
			var opener opener
			defer opener.close()
			for _, f := range some {
				if f.ID == (id{}) && ctx.Err() == nil {
					c.hash(&opener, f)
				}
			}
			return nil
		})
	}
	_ = group.Wait() // no task fails
}

// hash sets a file's ID, if it can be read. One that has grown counts up to its known size.
func (c *capture) hash(opener *opener, f *file) {
	content, err := opener.content(c.tracker, f)
	if err != nil {
		return
	}
	defer content.Close()
	h := newHash(f.Size)
	if n, err := io.CopyBuffer(h, io.LimitReader(content, f.Size), opener.buffer()); err == nil && n == f.Size {
		f.ID = id(h.Sum(nil))
	}
}

// copyAll copies files into the store, in transactions of a bounded size.
func (c *capture) copyAll(ctx context.Context, files []*file) error {
	const bytesPerWrite = 16 << 20
	var total int64
	for _, f := range files {
		total += f.Size
	}
	if total > c.room {
		slices.SortStableFunc(files, bySize)
	}
	var opener opener
	defer opener.close()
	for len(files) > 0 {
		var done []*file
		err := c.store.write(false, func(tx *sql.Tx) error {
			for until := c.store.written + bytesPerWrite; len(files) > 0 && c.store.written < until && ctx.Err() == nil; files = files[1:] {
				kept, err := c.copyOne(tx, &opener, files[0])
				if err != nil {
					return err
				}
				if kept {
					done = append(done, files[0])
				}
			}
			return nil
		})
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		for _, f := range done {
			f.Held = copied
		}
	}
	return nil
}

// copyOne reports whether the store now has a file. If that is changing, the next scan meets it again.
func (c *capture) copyOne(tx *sql.Tx, opener *opener, f *file) (bool, error) {
	if found, err := has(tx, f.ID); found || err != nil || !c.spend(f) {
		return found, err
	}
	content, err := opener.content(c.tracker, f)
	if err != nil {
		return false, nil
	}
	defer content.Close()
	err = c.store.put(tx, f.ID, f.Size, content)
	if errors.Is(err, errMismatch) {
		return false, nil
	}
	return err == nil, err
}

// opener opens files by no link, so that a command cannot lead it to one that the
// rules hide. It keeps the last folder open. The zero value is ready.
type opener struct {
	path    string
	dir     *os.Root
	scratch []byte
}

func (o *opener) enter(t *tracker, name string) (*os.Root, error) {
	above := path.Dir(name)
	if o.dir != nil && o.path == above {
		return o.dir, nil
	}
	o.close()
	dir, err := workspace.Workspace{Root: t.root}.OpenDir(t.absolute(above), false)
	o.path, o.dir = above, dir
	return dir, err
}

func (o *opener) open(t *tracker, f *file) (*os.File, error) {
	dir, err := o.enter(t, f.path)
	if err != nil {
		return nil, err
	}
	return workspace.OpenIn(dir, path.Base(f.path))
}

// content is open, but gives a link's target.
func (o *opener) content(t *tracker, f *file) (io.ReadCloser, error) {
	if f.Mode.IsRegular() {
		return o.open(t, f)
	}
	dir, err := o.enter(t, f.path)
	if err != nil {
		return nil, err
	}
	target, err := dir.Readlink(path.Base(f.path))
	f.Size = int64(len(target))
	return io.NopCloser(strings.NewReader(target)), err
}

func (o *opener) buffer() []byte {
	if o.scratch == nil {
		o.scratch = make([]byte, 32<<10)
	}
	return o.scratch
}

func (o *opener) close() {
	if o.dir != nil {
		o.dir.Close()
		o.dir = nil
	}
}

var errUncovered = errors.New("no checkpoint covers it")

// copyTo writes a version's content to w, and fails if that is not whole.
func (t *tracker) copyTo(ctx context.Context, w io.Writer, name string, v Version) error {
	h := newHash(v.Size)
	w = io.MultiWriter(w, h)
	var err error
	switch v.Held {
	case copied, inGit:
		var found bool
		found, err = t.store.get(v.ID, w)
		if !found && v.Held == inGit {
			err = t.ownGit(ctx, nil, "", w, "cat-file", "blob", v.ID.String())
		}
	case object:
		err = copyObject(w, t.store.objectPath(name), v.Size)
	default:
		return errUncovered
	}
	if err == nil && v.ID != (id{}) && id(h.Sum(nil)) != v.ID {
		return errMismatch
	}
	return err
}

func copyObject(w io.Writer, path string, size int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if n, err := io.Copy(w, file); err != nil || n != size {
		return cmp.Or(err, errMismatch)
	}
	return nil
}

// maxText bounds a content that is compared or merged.
const maxText = 4 << 20

// text returns a version's content, and false if that is not kept or is over limit. A folder has none.
func (t *tracker) text(ctx context.Context, name string, v Version, limit int64) (string, bool) {
	if !v.Exists() || v.IsDir() {
		return "", true
	}
	var content strings.Builder
	if v.Size > limit || t.copyTo(ctx, &content, name, v) != nil {
		return "", false
	}
	return content.String(), true
}
