package checkpoint

import (
	"bufio"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/base/wholefile"
)

// This file keeps git's objects alive in a repository of the store's own. Then a clean
// file needs no copy, and neither "git gc" nor "rm -rf .git" can lose it. Most objects
// are hard links, which take no room.

var objectFile = lazy.Regexp(`/(objects/(?:[0-9a-f]{2}/[0-9a-f]{38,62}|pack/[a-z]+-[0-9a-f]{40,64}\.(?:pack|idx)|[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64}))$`)

// objectName returns the name in the store of a file that git or Git LFS never changes, or "".
func objectName(name string) string {
	if !strings.Contains(name, "/objects/") || !isGits(name) {
		return ""
	}
	if match := objectFile().FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

func (s *store) gitDir() string { return filepath.Join(s.dir, "git") }

func (s *store) objectPath(name string) string { return filepath.Join(s.gitDir(), objectName(name)) }

// ownGit runs a command in the store's repository.
func (t *tracker) ownGit(ctx context.Context, env []string, input string, out io.Writer, args ...string) error {
	dir := t.store.gitDir()
	for _, sub := range []string{"refs", "objects"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return err
		}
	}
	if err := wholefile.Create(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/none\n"), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return git{t.root}.run(ctx, append(env, "GIT_DIR="+dir), input, out, args...)
}

// holdObjects puts objects into the store, the smallest first. A link shares its bytes
// with a file that a command could overwrite, so it copies as many as little room allows.
// It returns those that must be kept as ordinary files, since their names are taken.
func (c *capture) holdObjects(ctx context.Context, objects []*file, room int64) (ordinary []*file, _ error) {
	const block = 4096
	slices.SortStableFunc(objects, bySize)
	var opener opener
	defer opener.close()
	for _, f := range objects {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		held := c.store.objectPath(f.path)
		info, err := os.Lstat(held)
		if err != nil {
			room -= max(f.Size, block)
			if err := c.holdObject(&opener, f, held, room >= 0); err != nil {
				return nil, err
			}
			info, err = os.Lstat(held)
		}
		if err != nil {
			continue // it has gone, or is too large to copy
		}
		switch own, _ := os.Lstat(c.absolute(f.path)); {
		case info.Size() != f.Size:
			ordinary = append(ordinary, f)
		case own != nil && os.SameFile(own, info):
			f.Held = object
		case f.Size > partSize: // to compare it would cost too much, and its name is its digest
			f.Held = object
		default:
			twin, _ := os.ReadFile(held) // if that fails, the file differs
			c.hash(&opener, f)
			if f.ID == idOf(twin) {
				f.Held = object
			} else {
				ordinary = append(ordinary, f)
			}
		}
	}
	return ordinary, nil
}

func (c *capture) holdObject(opener *opener, f *file, held string, private bool) error {
	if err := os.MkdirAll(filepath.Dir(held), 0o700); err != nil {
		return err
	}
	source, err := opener.open(c.tracker, f)
	if err != nil {
		return nil
	}
	defer source.Close()
	if !private && link(source, c.absolute(f.path), held) {
		return nil
	}
	if !c.spend(f) {
		return nil
	}
	temp, err := os.CreateTemp(filepath.Dir(held), "tmp_")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = io.Copy(temp, source)
	return cmp.Or(err, temp.Close(), os.Rename(temp.Name(), held))
}

// link gives an open file a second name, and reports whether that worked. The file's
// path may have been made to lead elsewhere since it was opened.
func link(file *os.File, path, second string) bool {
	if os.Link(path, second) != nil {
		return false
	}
	opened, err := file.Stat()
	linked, _ := os.Lstat(second)
	if err == nil && linked != nil && os.SameFile(opened, linked) {
		return true
	}
	_ = os.Remove(second)
	return false
}

// findInGit marks the files of which git has the very same bytes. It asks the workspace's
// own folders of objects too, since the store may hold some that are about to be collected.
func (c *capture) findInGit(ctx context.Context, files []*file, objectDirs []string) {
	if len(objectDirs) == 0 {
		return
	}
	theirs := []string{"GIT_OBJECT_DIRECTORY=" + objectDirs[0], "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strings.Join(objectDirs[1:], string(os.PathListSeparator))}
	for _, env := range [][]string{nil, theirs} {
		if len(files) == 0 {
			return
		}
		var input, out strings.Builder
		for _, f := range files {
			input.WriteString(f.ID.String() + "\n")
		}
		_ = c.ownGit(ctx, env, input.String(), &out, "cat-file", "--buffer", "--batch-check=%(objecttype) %(objectsize)") // what it misses is copied
		var found []*file
		for i, line := range strings.Split(out.String(), "\n") {
			if i < len(files) && line == "blob "+strconv.FormatInt(files[i].Size, 10) {
				found = append(found, files[i])
			}
		}
		files = found
	}
	for _, f := range files {
		f.Held = inGit
	}
}

// copyFromGit copies the earlier contents of some changes out of git, so that their
// step needs none of its objects. One that git cannot give whole is no longer covered.
func (t *tracker) copyFromGit(ctx context.Context, all changes) {
	var wanted []Change
	var input strings.Builder
	for _, c := range all {
		if c.Before.Held == inGit || c.After.Held == inGit {
			wanted = append(wanted, c)
		}
	}
	if len(wanted) == 0 {
		return
	}
	stored := map[id]bool{}
	err := t.store.write(false, func(tx *sql.Tx) error {
		for _, c := range wanted {
			for _, v := range []Version{c.Before, c.After} {
				if _, seen := stored[v.ID]; seen || v.Held != inGit {
					continue
				}
				found, err := has(tx, v.ID)
				if err != nil {
					return err
				}
				stored[v.ID] = found
				if !found {
					input.WriteString(v.ID.String() + "\n")
				}
			}
		}
		return t.readBlobs(ctx, input.String(), func(name id, size int64, content io.Reader) error {
			err := t.store.put(tx, name, size, content)
			stored[name] = err == nil
			if errors.Is(err, errMismatch) {
				return nil
			}
			return err
		})
	})
	if err != nil {
		return // git still has them
	}
	for _, c := range wanted {
		for _, v := range []*Version{&c.Before, &c.After} {
			if v.Held == inGit && stored[v.ID] {
				v.Held = copied
			} else if v.Held == inGit {
				v.Held = uncovered
			}
		}
		all[c.Path] = c
	}
}

// readBlobs gives yield those of the blobs that the store's repository has. Each line of names is one's id.
func (t *tracker) readBlobs(ctx context.Context, names string, yield func(name id, size int64, content io.Reader) error) error {
	if names == "" {
		return nil
	}
	r, w := io.Pipe()
	var running sync.WaitGroup
	defer running.Wait()
	defer r.Close()
	running.Go(func() { w.CloseWithError(t.ownGit(ctx, nil, names, w, "cat-file", "--buffer", "--batch")) })
	out := bufio.NewReader(r)
	for {
		header, err := out.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var name []byte
		var size int64
		if _, err := fmt.Sscanf(header, "%x blob %d", &name, &size); err != nil || len(name) != len(id{}) {
			continue // it is missing
		}
		content := io.LimitReader(out, size+1) // a line end follows it
		if err := yield(id(name), size, content); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, content); err != nil {
			return err
		}
	}
}
