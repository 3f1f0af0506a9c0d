package files

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/workspace"
)

// maxChanged bounds a file that is to be changed, since it is held in memory.
const maxChanged = 16 << 20

var (
	errTooLarge  = fmt.Errorf("write and edit change files of up to %d MiB; use a shell command", maxChanged>>20)
	errReadOnly  = errors.New("the file is read-only, and was left as it is; if it is meant to change, make it writable first")
	errOvertaken = errors.New("another program keeps changing the file, so it was left as it is")
)

// version is a file as it was at one moment.
type version struct {
	info fs.FileInfo
	data []byte
}

// update is what a write or an edit makes of a file.
type update struct {
	content, report string
	// seen is what the caller then knows of the file, if anything.
	seen *event.FileSeen
}

// planUpdate plans a call that derives an update from t's present version, which
// is nil if there is no file. A call that does not read may also make folders.
func (t target) planUpdate(derive func(context.Context, *version) (update, error), kinds ...abi.EffectKind) gate.Plan {
	var seen *event.FileSeen
	plan := t.plan(func(ctx context.Context) (string, error) {
		dir, err := t.rules.Workspace.OpenDir(filepath.Dir(t.Real), !slices.Contains(kinds, abi.Read))
		if err != nil {
			return "", err
		}
		defer dir.Close()
		var u update
		err = rewrite(ctx, dir, filepath.Base(t.Real), func(old *version) (_ string, err error) {
			u, err = derive(ctx, old)
			return u.content, err
		})
		if err == nil {
			seen = u.seen
		}
		return u.report, err
	}, kinds...)
	plan.Seen = func(string) *event.FileSeen { return seen }
	return plan
}

// rewrite gives a file the content that derive makes of its present version. A
// reader, or a crash, sees all of the old or all of the new.
//
// Sessions take turns by a lock. A person's editor knows no lock, so if the file
// is saved meanwhile, rewrite starts again from what was saved.
func rewrite(ctx context.Context, dir *os.Root, name string, derive func(old *version) (string, error)) (err error) {
	const tries = 5
	for range tries {
		err = rewriteOnce(ctx, dir, name, derive)
		if !errors.Is(err, errOvertaken) {
			break
		}
	}
	return err
}

func rewriteOnce(ctx context.Context, dir *os.Root, name string, derive func(old *version) (string, error)) error {
	unlock, err := lock(ctx, dir, name)
	if err != nil {
		return err
	}
	defer unlock()
	old, err := load(dir, name)
	if err != nil {
		return err
	}
	content, err := derive(old)
	if err != nil {
		return err
	}
	temp := ".bridle-" + rand.Text()
	defer func() { _ = dir.Remove(temp) }() // after a rename it is gone already
	if old == nil {
		err = create(dir, temp, name, content)
	} else {
		err = replace(dir, temp, name, content, old)
	}
	if err != nil {
		return err
	}
	if folder, err := dir.Open("."); err == nil {
		_ = folder.Sync() // not every system can sync a folder, and the rename has happened
		folder.Close()
	}
	return nil
}

// openToWrite opens a file that may be replaced. A rename ignores the file's own
// permissions, so they are checked here.
func openToWrite(dir *os.Root, name string) (*os.File, error) {
	info, err := dir.Lstat(name)
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, workspace.ErrChanged
	case !info.Mode().IsRegular():
		return nil, workspace.ErrNotRegular
	case info.Mode()&0o222 == 0:
		return nil, errReadOnly
	}
	file, err := dir.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) {
		return nil, errReadOnly
	}
	return file, err
}

// load returns a file's present version, or nil if there is no file.
func load(dir *os.Root, name string) (*version, error) {
	file, err := workspace.OpenIn(dir, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, workspace.ErrChanged):
		return nil, errOvertaken
	case err != nil:
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), maxChanged)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(file, maxChanged+1)); err != nil {
		return nil, err
	}
	if data.Len() > maxChanged {
		return nil, errTooLarge
	}
	return &version{info, data.Bytes()}, nil
}

// create makes a file, unless one has appeared under its name.
func create(dir *os.Root, temp, name, content string) error {
	file, err := fill(dir, temp, content, 0o666)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link fails if the name is taken.
	if dir.Link(temp, name) == nil {
		return dir.Remove(temp)
	}
	if _, err := dir.Lstat(name); err == nil {
		return errOvertaken
	}
	return dir.Rename(temp, name) // this file system has no links
}

// replace puts a new file in the place of old, unless that has changed.
func replace(dir *os.Root, temp, name, content string, old *version) error {
	file, err := fill(dir, temp, content, 0o600) // the old file may be private
	if err != nil {
		return err
	}
	if err := errors.Join(inherit(file, dir, name, old.info), file.Sync(), file.Close()); err != nil {
		return err
	}
	// All that is slow is done. Times are too coarse to show every save, so the
	// content is compared, and then the name is looked at as late as can be.
	now, err := load(dir, name)
	if err != nil {
		return err
	}
	if now == nil || !bytes.Equal(now.data, old.data) {
		return errOvertaken
	}
	last, err := dir.Lstat(name)
	if err != nil || !workspace.Unchanged(old.info, last) {
		return errOvertaken
	}
	return dir.Rename(temp, name)
}

// fill makes a new file with the given content, and leaves it open.
func fill(dir *os.Root, name, content string, perm fs.FileMode) (*os.File, error) {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	if _, err := file.WriteString(content); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// inherit gives file the owner, attributes and mode of the one that it will replace.
func inherit(file *os.File, dir *os.Root, name string, info fs.FileInfo) error {
	old, err := workspace.OpenIn(dir, name)
	if err != nil {
		return errOvertaken
	}
	defer old.Close()
	mode := info.Mode()
	if !keepOwner(file, info) {
		mode &^= fs.ModeSetuid | fs.ModeSetgid
	}
	keepAttributes(file, old)
	return file.Chmod(mode)
}

// linkNote tells of the other names that old had. They keep its content: the
// rules judged none of them, and one may be in a package manager's shared store.
func linkNote(old *version) string {
	others := workspace.HardLinks(old.info) - 1
	if others < 1 {
		return ""
	}
	return fmt.Sprintf(" The old content stays under %s elsewhere.", count(others, "hard link"))
}
