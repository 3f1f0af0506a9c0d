package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrChanged says that a link stands where the rules judged a plain path.
var ErrChanged = errors.New("the path changed after it was checked, or is a loop of links")

// ErrNotRegular says that a path is a folder, a device, a pipe or a socket.
var ErrNotRegular = errors.New("not a regular file")

// OpenDir opens the folder at a real path, following no link on the way. With
// create, it makes the folders that are missing.
func (w Workspace) OpenDir(path string, create bool) (*os.Root, error) {
	start := w.Root
	if !Within(start, path) {
		start = filepath.VolumeName(path) + string(filepath.Separator)
	}
	dir, err := os.OpenRoot(start)
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsFuncSeq(path[len(start):], func(r rune) bool { return r == filepath.Separator }) {
		if create {
			if err := dir.Mkdir(name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
				return nil, errors.Join(err, dir.Close())
			}
		}
		next, err := Enter(dir, name)
		dir.Close()
		if err != nil {
			return nil, err
		}
		dir = next
	}
	return dir, nil
}

// StandIn returns what is shown in place of the file at a real path, if that is a secret one.
func (w Workspace) StandIn(path string) (content []byte, ok bool) {
	if w.Secrets == nil {
		return nil, false
	}
	return w.Secrets.StandIn(path)
}

// Open opens the regular file at a real path for reading, following no link. For
// a secret file it opens the stand-in.
func (w Workspace) Open(path string) (*os.File, error) {
	if content, ok := w.StandIn(path); ok {
		return fileOf(content)
	}
	dir, err := w.OpenDir(filepath.Dir(path), false)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return OpenIn(dir, filepath.Base(path))
}

// fileOf returns a file with no name that has the given content.
func fileOf(content []byte) (*os.File, error) {
	file, err := os.CreateTemp("", "bridle-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	if _, err := file.WriteAt(content, 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// ReadFile reads the regular file at a real path, unless it has more than limit bytes.
func (w Workspace) ReadFile(path string, limit int64) ([]byte, error) {
	file, err := w.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d KiB", w.Name(path), limit>>10)
	}
	return data, err
}

// Enter opens the folder with the given name in dir, unless it is a link.
func Enter(dir *os.Root, name string) (*os.Root, error) {
	seen, err := lstatNoLink(dir, name)
	if err != nil {
		return nil, err
	}
	if !seen.IsDir() {
		return nil, fmt.Errorf("%s: %w", name, syscall.ENOTDIR)
	}
	sub, err := dir.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := sub.Stat("."); err != nil || !os.SameFile(seen, opened) {
		sub.Close()
		return nil, fmt.Errorf("%s: %w", name, ErrChanged)
	}
	return sub, nil
}

// OpenIn opens the regular file with the given name in dir, unless it is a link.
func OpenIn(dir *os.Root, name string) (*os.File, error) {
	seen, err := lstatNoLink(dir, name)
	if err != nil {
		return nil, err
	}
	if !seen.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: %w", name, ErrNotRegular)
	}
	// Without O_NONBLOCK, a pipe swapped in just now would hang the open.
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	// Such a pipe could also have been given the number of the file it replaced.
	if opened, err := file.Stat(); err != nil || !os.SameFile(seen, opened) || !opened.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%s: %w", name, ErrChanged)
	}
	return file, nil
}

func lstatNoLink(dir *os.Root, name string) (fs.FileInfo, error) {
	info, err := dir.Lstat(name)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, fmt.Errorf("%s: %w", name, ErrChanged)
	}
	return info, err
}
