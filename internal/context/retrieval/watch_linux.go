package retrieval

import (
	"errors"

	"golang.org/x/sys/unix"
)

// maxWatches leaves the user's other programs their share of a small allowance.
const maxWatches = 20_000

// watch tells, at the cost of one system call, that no folder has changed. The
// kernel queues an event before the write that caused it returns, so nothing
// needs to listen meanwhile. The zero value watches nothing yet.
type watch struct {
	fd      int
	started bool
	// disabled is set for good once a folder could not be watched.
	disabled bool
	// folders counts those that have been added since the last call of quiet.
	folders int
}

// add watches a folder's entries from now on.
func (w *watch) add(dir string) {
	if w.disabled {
		return
	}
	var err error
	if !w.started {
		w.disabled = !isLocalDisk(dir)
		if w.disabled {
			return
		}
		w.fd, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		w.started = err == nil
	}
	if err == nil {
		_, err = unix.InotifyAddWatch(w.fd, dir, unix.IN_MODIFY|unix.IN_CLOSE_WRITE|unix.IN_ATTRIB|unix.IN_CREATE|unix.IN_DELETE|
			unix.IN_MOVE|unix.IN_DELETE_SELF|unix.IN_MOVE_SELF|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW|unix.IN_EXCL_UNLINK)
	}
	// If the folder has just gone, the one above it has an event.
	w.folders++
	if err != nil && !errors.Is(err, unix.ENOENT) || w.folders > maxWatches {
		w.close()
	}
}

// quiet reports whether nothing is known to have happened since the last call.
func (w *watch) quiet() bool {
	w.folders = 0
	var events [16 << 10]byte
	// The queue is bounded, but a busy writer could refill it for ever.
	for reads := 0; w.started && reads < 1000; reads++ {
		if _, err := unix.Read(w.fd, events[:]); err != nil {
			return reads == 0 && errors.Is(err, unix.EAGAIN)
		}
	}
	return false
}

func (w *watch) close() {
	if w.started {
		unix.Close(w.fd)
	}
	*w = watch{disabled: true}
}

// isLocalDisk reports whether every write to a folder's file system passes this kernel.
func isLocalDisk(dir string) bool {
	const zfs = 0x2fc12fc1
	var info unix.Statfs_t
	if unix.Statfs(dir, &info) != nil {
		return false
	}
	switch uint32(info.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs:
		return true
	}
	return false
}
