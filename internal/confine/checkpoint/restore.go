package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/internal/workspace"
)

// Restored is what came of restoring some paths.
type Restored struct {
	// Changes lead from what was there to what is there now.
	Changes []Change
	Left    []event.LeftFile
	// Kept is the folder with the files that were replaced, if any were.
	Kept string
}

// restorer gives some paths other versions. It follows no link, and keeps what it replaces.
type restorer struct {
	session *Session
	// targets may hold the zero version, for a path that is to go.
	targets state
	// kept is where replaced files go. It is made when the first one does.
	kept string
	// spare is such a folder of an earlier restorer. It has the files that no checkpoint covered.
	spare string
	// force goes on even if a file cannot be kept.
	force bool

	left   []event.LeftFile
	failed map[string]bool
	// aside finds a file that has been moved to kept by its status, to undo its rename.
	// earlier does the same for other restorers' files, once it is needed.
	aside, earlier map[identity]string
}

func (r *restorer) leave(name string, why error) {
	if r.failed == nil {
		r.failed = map[string]bool{}
	}
	if !r.failed[name] {
		r.failed[name] = true
		r.left = append(r.left, event.LeftFile{Path: textfile.EscapeName(name), Reason: wholefile.WithoutPath(why).Error()})
	}
}

// apply changes the workspace, whose state must be up to date. It is not cancelled halfway.
func (r *restorer) apply(ctx context.Context) (Restored, error) {
	ctx = context.WithoutCancel(ctx)
	t := r.session.t
	maps.DeleteFunc(r.targets, func(name string, to Version) bool { return to.same(t.present[name]) })
	names := slices.Sorted(maps.Keys(r.targets))
	if len(names) == 0 {
		return Restored{Left: r.left, Kept: r.kept}, nil
	}
	r.aside = map[identity]string{}
	if err := os.MkdirAll(t.root, 0o777); err != nil {
		return Restored{}, err
	}
	ours, folders := map[string]bool{}, state{}
	for _, name := range names {
		for _, dir := range append(slices.Collect(ancestors(name)), name) {
			ours[dir] = true
			folders[dir] = cmp.Or(r.targets[dir], t.present[dir])
		}
	}
	maps.DeleteFunc(folders, func(_ string, v Version) bool { return v.Exists() && !v.IsDir() })
	defer r.session.noteRestoring(folders)()
	shut := modes{tracker: t}
	shut.open(".")
	for _, dir := range slices.Sorted(maps.Keys(ours)) {
		if t.present[dir].IsDir() {
			shut.open(dir)
		}
	}
	for _, name := range slices.Backward(names) {
		if err := r.clear(name); err != nil {
			r.leave(name, err)
		}
	}
	for _, name := range names {
		if to := r.targets[name]; to.Exists() && !r.failed[name] {
			if err := r.make(ctx, name, to); err != nil {
				r.leave(name, err)
			} else if to.IsDir() {
				shut.later(name, to.Mode)
			}
		}
	}

	done := changes{}
	err := shut.restore(func() error {
		found, err := t.scan(ctx, nil)
		for name, c := range found {
			if ours[name] {
				done.add(c)
				delete(found, name)
			}
		}
		t.attribute(found)
		return err
	})
	t.copyFromGit(ctx, done)
	return Restored{done.sorted(), r.left, r.kept}, err
}

// tempName is that of a file while it is being restored.
func (s *Session) tempName() string { return ".bridle-" + idOf([]byte(s.id)).String() }

func (s *Session) restoringPath() string {
	return filepath.Join(s.t.store.sessionDir(s.id), "restoring")
}

// noteRestoring stores the folders in which a restorer works, as they are to be, until done is called.
func (s *Session) noteRestoring(folders state) (done func()) {
	_ = os.WriteFile(s.restoringPath(), slices.Concat(folders.pages()...), 0o600) // files go back even on a full disk
	return func() { _ = os.Remove(s.restoringPath()) }
}

// tidy clears up after a restorer that was killed. That may have left its temporary file, and folders with other modes.
func (s *Session) tidy() {
	list, err := os.ReadFile(s.restoringPath())
	if err != nil {
		return
	}
	shut := modes{tracker: s.t}
	clean := func(name string, v Version) {
		if dir, base, err := s.t.enter(path.Join(name, s.tempName()), false); err == nil {
			_, _ = dir.Remove(base), dir.Close() // most have none
		}
		if v.IsDir() {
			shut.later(name, v.Mode)
		}
	}
	clean(".", Version{})
	_ = decodeItems(list, clean) // if the list was cut short, nothing had been done yet
	_ = shut.restore(func() error { return nil })
	_ = os.Remove(s.restoringPath())
}

var errNotEmpty = errors.New("a folder that is not empty stands in its place")

// clear removes what is at a path, if it is to go or cannot be replaced in one step.
func (r *restorer) clear(name string) error {
	t := r.session.t
	now, to := t.present[name], r.targets[name]
	if !now.Exists() || to.Exists() && now.IsDir() == to.IsDir() {
		return nil
	}
	dir, base, err := t.enter(name, false)
	if err != nil {
		return err
	}
	defer dir.Close()
	if now.IsDir() {
		// A folder that still holds something, such as the person's files, stays.
		if dir.Remove(base) != nil && to.Exists() {
			return errNotEmpty
		}
		return nil
	}
	if err := r.keep(dir, name); err != nil {
		return err
	}
	return dir.Remove(base)
}

// make gives a path a version. A reader sees all of the old file, or all of the new.
func (r *restorer) make(ctx context.Context, name string, to Version) error {
	t := r.session.t
	dir, base, err := t.enter(name, true)
	if err != nil {
		return err
	}
	defer dir.Close()
	now := t.present[name]
	switch {
	case to.IsDir() && now.IsDir():
		return nil
	case to.IsDir():
		return cmp.Or(dir.Mkdir(base, ownerAll), takeOwner(dir, base, "."))
	case !to.Mode.IsRegular() || !now.Mode.IsRegular():
	case to.sameContent(now) && (!to.Covered() || !hasOtherNames(dir, base)), !to.Covered() && to.byStatus() == now.byStatus() && to.Mode != now.Mode:
		return dir.Chmod(base, to.Mode)
	}
	temp := r.session.tempName()
	_ = dir.Remove(temp)                    // only a crash leaves one
	defer func() { _ = dir.Remove(temp) }() // after a rename it is gone already
	if err := r.fill(ctx, dir, temp, name, to); err != nil {
		return err
	}
	model := "."
	if now.Exists() && !now.IsDir() {
		model = base
		if err := r.keep(dir, name); err != nil {
			return err
		}
	}
	return cmp.Or(takeOwner(dir, temp, model), dir.Rename(temp, base))
}

// fill makes the file temp in dir, with a version of a path.
func (r *restorer) fill(ctx context.Context, dir *os.Root, temp, name string, to Version) error {
	t := r.session.t
	write := func(w io.Writer) error { return t.copyTo(ctx, w, name, to) }
	if !to.Covered() {
		source := r.aside[to.byStatus()]
		if source == "" && r.spare != "" {
			source = keptPath(r.spare, name)
		}
		if source == "" {
			source = r.findKept(to)
		}
		if info, err := os.Lstat(source); err != nil || info.Mode().Type() != to.Mode.Type() {
			return errUncovered
		}
		if target, err := os.Readlink(source); err == nil {
			return dir.Symlink(target, temp)
		}
		// It may be large, so it gets a second name where that can be done.
		if os.Link(source, filepath.Join(filepath.Dir(t.absolute(name)), temp)) == nil {
			return dir.Chmod(temp, to.Mode)
		}
		write = func(w io.Writer) error { return copyObject(w, source, to.Size) }
	}
	if to.Mode.Type() == fs.ModeSymlink {
		var target strings.Builder
		if err := write(&target); err != nil {
			return err
		}
		return dir.Symlink(target.String(), temp)
	}
	file, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(write(file), file.Chmod(to.Mode), file.Close())
}

// findKept looks for a file among all that the session has kept, since an undo may have been killed in the middle of a rename.
func (r *restorer) findKept(v Version) string {
	if r.earlier == nil {
		r.earlier = map[identity]string{}
		_ = filepath.Walk(r.session.t.store.sessionDir(r.session.id), func(file string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().IsRegular() {
				r.earlier[identity{inode: inodeOf(info), size: info.Size(), modified: info.ModTime().UnixNano()}] = file
			}
			return nil
		})
	}
	return r.earlier[v.byStatus()]
}

func keptPath(kept, name string) string {
	return filepath.Join(kept, filepath.FromSlash(strings.TrimPrefix(name, filepath.VolumeName(name))))
}

// keep gives the file at a path, whose folder is dir, a second name or a copy among the kept ones.
func (r *restorer) keep(dir *os.Root, name string) error {
	err := r.setAside(dir, name)
	if err != nil && !r.force {
		return fmt.Errorf("what is there could not be kept: %w", wholefile.WithoutPath(err))
	}
	return nil
}

func (r *restorer) setAside(dir *os.Root, name string) (err error) {
	t := r.session.t
	now := t.present[name]
	if !now.Mode.IsRegular() && now.Mode.Type() != fs.ModeSymlink {
		return nil // a pipe or a socket holds nothing
	}
	if r.kept == "" {
		r.kept, err = os.MkdirTemp(t.store.sessionDir(r.session.id), time.Now().Format("2006-01-02-150405-"))
		if err != nil {
			return err
		}
	}
	kept := keptPath(r.kept, name)
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return err
	}
	r.aside[now.byStatus()] = kept
	if target, err := dir.Readlink(path.Base(name)); err == nil {
		return os.Symlink(target, kept)
	}
	if now.Mode&0o400 == 0 {
		_ = dir.Chmod(path.Base(name), now.Mode|0o400) // if that fails, so does the next line
	}
	file, err := workspace.OpenIn(dir, path.Base(name))
	if err != nil {
		return err
	}
	defer file.Close()
	// A link would follow later writes to the file's other names.
	if (!now.Covered() || !hasOtherNames(dir, path.Base(name))) && link(file, t.absolute(name), kept) {
		return nil
	}
	return wholefile.Replace(kept, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

// enter opens the folder that holds a path, by no link.
func (t *tracker) enter(name string, create bool) (dir *os.Root, base string, err error) {
	dir, err = workspace.Workspace{Root: t.root}.OpenDir(t.absolute(path.Dir(name)), create)
	if errors.Is(err, workspace.ErrChanged) {
		err = errors.New("a link stands in the place of its folder")
	}
	return dir, path.Base(name), err
}

const ownerAll fs.FileMode = 0o700

// modes opens folders to their owner for a while.
type modes struct {
	*tracker
	// final holds the mode that each is to have afterwards.
	final map[string]fs.FileMode
}

// open reports whether it has opened a folder that was shut.
func (m *modes) open(name string) bool {
	info, err := os.Lstat(m.absolute(name))
	if _, opened := m.final[name]; opened || err != nil || !info.IsDir() || info.Mode()&ownerAll == ownerAll {
		return false
	}
	if name == "." { // no checkpoint has the root's own mode, so it stays open
		return os.Chmod(m.root, info.Mode()|ownerAll) == nil
	}
	m.later(name, info.Mode())
	return m.chmod(name, info.Mode()|ownerAll)
}

func (m *modes) later(name string, mode fs.FileMode) {
	if m.final == nil {
		m.final = map[string]fs.FileMode{}
	}
	m.final[name] = mode
}

func (m *modes) chmod(name string, mode fs.FileMode) bool {
	dir, base, err := m.enter(name, false)
	if err != nil {
		return false
	}
	defer dir.Close()
	info, err := dir.Lstat(base)
	return err == nil && info.IsDir() && dir.Chmod(base, mode) == nil
}

// restore gives the folders their final modes, the deepest first. It calls look
// before it shuts one, which hides what that holds, and at the end.
func (m *modes) restore(look func() error) (err error) {
	const listable = 0o500
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(m.final))) {
		if m.final[name]&listable != listable {
			err = cmp.Or(err, look())
		}
		m.chmod(name, m.final[name]) // one may have been removed
	}
	return cmp.Or(err, look())
}
