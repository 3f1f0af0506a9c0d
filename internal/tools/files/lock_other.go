//go:build !unix

package files

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// tryLock closes the file, and returns nil if the lock is taken. An open file cannot
// always be replaced here, so one lock in the user's temporary folder stands for all files.
func tryLock(file *os.File, _ *os.Root, _ string) (unlock func(), err error) {
	file.Close()
	shared := flock.New(filepath.Join(os.TempDir(), "bridle-files.lock"))
	held, err := shared.TryLock()
	if !held {
		return nil, err
	}
	return func() { shared.Close() }, nil
}
