//go:build unix

package files

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// tryLock returns nil if the lock is taken. The lock is on the file itself, so it
// holds between users and containers, and leaves nothing behind.
func tryLock(dir *os.Root, name string) (unlock func(), err error) {
	file, err := openToWrite(dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, nil // create needs no lock
	}
	if err != nil {
		return nil, err
	}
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
