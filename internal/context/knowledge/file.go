package knowledge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// errChanged says that a file does not hold the package that it should.
var errChanged = errors.New("it has changed")

// open opens a regular file: in fsys, or on the disk if that is nil.
func open(fsys fs.FS, path string) (f fs.File, size int64, err error) {
	if fsys != nil {
		f, err = fsys.Open(path)
	} else {
		f, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	}
	if err != nil {
		return nil, 0, withoutPath(err)
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0, errors.Join(errors.New("it is not a regular file"), f.Close())
	}
	return f, info.Size(), nil
}

func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// Read reads a package from the disk.
func Read(path string) (*Package, error) {
	f, size, err := open(nil, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, min(size, MaxSize+1))
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, withoutPath(err)
	}
	return Parse(data, Digest(data))
}

// Verify says why a file, in fsys or else on the disk, does not hold exactly this
// package. It compares every byte, since a size and a time can be put back.
func (p *Package) Verify(fsys fs.FS, path string) error {
	f, _, err := open(fsys, path)
	if err != nil {
		return err
	}
	defer f.Close()
	want, buffer := p.data, make([]byte, 128<<10)
	for {
		n, err := f.Read(buffer)
		var same bool
		switch want, same = bytes.CutPrefix(want, buffer[:n]); {
		case !same, errors.Is(err, io.EOF) && len(want) > 0:
			return errChanged
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return withoutPath(err)
		}
	}
}

// Save writes the package to a new file, and reports whether it had to. It never
// replaces a file.
func (p *Package) Save(path string) (wrote bool, _ error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return false, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return false, p.explainExisting(path)
	} else if err != nil {
		return false, err
	}
	_, err = f.Write(p.data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return false, errors.Join(err, os.Remove(path))
	}
	return true, nil
}

func (p *Package) explainExisting(path string) error {
	switch other, err := Read(path); {
	case err != nil:
		return fmt.Errorf("%s exists already, and is left as it is; remove it, or choose another --output", path)
	case other.SHA256 == p.SHA256:
		return nil
	case other.String() == p.String():
		return fmt.Errorf("%s already holds %s with other documents, and a version never changes; give this one another --version", path, other)
	default:
		return fmt.Errorf("%s holds %s, which sessions may be bound to; remove it, or choose another --output", path, other)
	}
}
