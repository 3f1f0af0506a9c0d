//go:build !unix

package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// tryLock returns nil if the lock is taken. An open file cannot always be
// replaced here, so one lock in the user's temporary folder stands for all files.
func tryLock(dir *os.Root, name string) (unlock func(), err error) {
	file, err := openToWrite(dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, nil // create needs no lock
	}
	if err != nil {
		return nil, err
	}
	file.Close()
	shared := flock.New(filepath.Join(os.TempDir(), "bridle-files.lock"))
	held, err := shared.TryLock()
	if !held {
		return nil, err
	}
	return func() { shared.Close() }, nil
}
