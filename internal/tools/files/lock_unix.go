//go:build unix

package files

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// tryLock takes over the open file, and returns nil if the lock is taken. The lock is
// on the file itself, so it holds between users and containers, and leaves nothing behind.
func tryLock(file *os.File, dir *os.Root, name string) (unlock func(), err error) {
	// Any other error says that this file system has no locks. The check before
	// the rename is then all that there is.
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) || !hasName(file, dir, name) {
		return nil, file.Close()
	}
	return func() { file.Close() }, nil
}

// hasName is false if the last holder of the lock has put a new file in its place.
func hasName(file *os.File, dir *os.Root, name string) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := dir.Lstat(name)
	return err == nil && os.SameFile(opened, named)
}
