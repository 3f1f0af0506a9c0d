// Package wholefile reads and writes all of a file, or nothing.
package wholefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
)

// ErrOverLimit says that [Read] has refused a file for its size.
var ErrOverLimit = errors.New("it is over the limit")

// Read returns a file, unless it has more than limit bytes. It may be a pipe.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("%w of %s", ErrOverLimit, humanize.IBytes(uint64(limit)))}
	}
	return data, err
}

// Create writes a file that must not exist yet, and makes its folder.
func Create(path string, data []byte, perm fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Replace makes or replaces a file that only its owner can read. If write fails,
// whatever was at path stays.
func Replace(path string, write func(io.Writer) error) error {
	return swap(path, func(f *os.File) error { return cmp.Or(write(f), f.Sync()) })
}

// Save makes or replaces a file in one step, with its folder, and keeps its mode.
func Save(path string, data []byte) error {
	return swapBytes(path, data, func(f *os.File) (err error) {
		if info, missing := os.Stat(path); missing == nil {
			err = f.Chmod(info.Mode().Perm())
		}
		return cmp.Or(err, f.Sync())
	})
}

// Cache is like [Save], but does not wait for the disk. So whoever reads the
// file must check it: a power cut can leave it torn.
func Cache(path string, data []byte) error {
	return swapBytes(path, data, func(*os.File) error { return nil })
}

func swapBytes(path string, data []byte, finish func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return swap(path, func(f *os.File) error {
		_, err := f.Write(data)
		return cmp.Or(err, finish(f))
	})
}

// swap fills a new file beside path, and then moves it there.
func swap(path string, fill func(*os.File) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".bridle-*")
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Path = path
	}
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err := cmp.Or(fill(f), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// WithoutPath returns only the cause of a file's error, for a message that names the file itself.
func WithoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
