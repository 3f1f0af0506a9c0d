package tree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// watcher hears of changes through inotify. The kernel queues an event before the call
// that caused it returns, so nothing needs to listen between refreshes.
type watcher struct {
	fd     int
	mounts *mounts
	// folders has those with each watch. A bind mount gives one watch two.
	folders map[int32][]*folder
	// released are the watches that may have no folder left. They last until the
	// end of a refresh, which may find their folders under other names.
	released []int32
}

// watches counts those of all trees.
var watches atomic.Int64

// maxWatches leaves half of the user's allowance to other programs.
var maxWatches = sync.OnceValue(func() int64 {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	allowed, err := strconv.ParseInt(string(bytes.TrimSpace(text)), 10, 64)
	if err != nil {
		allowed = 8192 // the least that a kernel starts with
	}
	return allowed / 2
})

// newWatcher returns nil if the user has no watchers left, or there is no /proc.
func newWatcher(root string) *watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	mounts, err := openMounts(root)
	if err != nil {
		unix.Close(fd)
		return nil
	}
	return &watcher{fd: fd, mounts: mounts, folders: map[int32][]*folder{}}
}

func (w *watcher) close() {
	watches.Add(-int64(len(w.folders)))
	w.mounts.close()
	go unix.Close(w.fd) // it takes the kernel milliseconds
}

// add watches a folder from now on, and returns the watch's number. It is safe for concurrent use.
func (w *watcher) add(dir string) (int32, error) {
	// IN_EXCL_UNLINK would hide a write through a hard link that was opened and then removed.
	const mask = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE |
		unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	var disk unix.Statfs_t
	number, err := unix.InotifyAddWatch(w.fd, dir, mask)
	if err == nil {
		err = unix.Statfs(dir, &disk)
	}
	switch {
	case isMissing(err), errors.Is(err, unix.EACCES), errors.Is(err, unix.ENAMETOOLONG):
		return 0, err
	case err != nil, !isLocal(disk):
		return 0, errUnwatchable
	}
	return int32(number), nil
}

// isLocal reports whether every write to a file system passes this kernel.
func isLocal(disk unix.Statfs_t) bool {
	const zfs = 0x2fc12fc1
	switch uint32(disk.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs:
		return true
	}
	return false
}

// assign sends the events of a watch to a folder.
func (w *watcher) assign(f *folder, number int32) error {
	if f.watch == number {
		return nil
	}
	w.release(f)
	others, known := w.folders[number]
	f.watch, w.folders[number] = number, append(others, f)
	if !known && watches.Add(1) > maxWatches() {
		return errUnwatchable
	}
	return nil
}

// release ends the events for a folder.
func (w *watcher) release(f *folder) {
	if f.watch != 0 {
		w.folders[f.watch] = slices.DeleteFunc(slices.Clone(w.folders[f.watch]), func(each *folder) bool { return each == f })
		w.released = append(w.released, f.watch)
		f.watch = 0
	}
}

// sweep removes the watches that have no folder.
func (w *watcher) sweep() {
	for _, number := range w.released {
		if folders, known := w.folders[number]; known && len(folders) == 0 {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(number)) // it has gone already if its folder has
			delete(w.folders, number)
			watches.Add(-1)
		}
	}
	w.released = nil
}

// read notes the queued events in a tree's folders.
func (w *watcher) read(t *Tree) {
	if w.mounts.changed() {
		t.lost = true
	}
	// Only what is queued now is read, since a busy writer could refill the queue for ever.
	size, err := unix.IoctlGetUint32(w.fd, unix.TIOCINQ)
	if err != nil || size == 0 {
		t.lost = t.lost || err != nil
		return
	}
	queue := make([]byte, size)
	filled, err := unix.Read(w.fd, queue)
	if err != nil || filled != len(queue) {
		t.lost = true
		return
	}
	moving := map[uint32]bool{}
	for len(queue) > 0 {
		word := binary.NativeEndian.Uint32
		number, mask, cookie, end := int32(word(queue)), word(queue[4:]), word(queue[8:]), unix.SizeofInotifyEvent+word(queue[12:])
		name := string(bytes.TrimRight(queue[unix.SizeofInotifyEvent:end], "\x00"))
		queue = queue[end:]
		t.lost = t.lost || mask&unix.IN_Q_OVERFLOW != 0
		for _, f := range w.folders[number] {
			if name == "" {
				t.hearOfFolder(f, mask)
			} else {
				t.hearOfName(f, name, mask, cookie, moving)
			}
		}
	}
	t.doubt = t.doubt || len(moving) > 0
}

// hearOfFolder notes an event of a folder itself.
func (t *Tree) hearOfFolder(f *folder, mask uint32) {
	switch {
	case mask&(unix.IN_DELETE_SELF|unix.IN_MOVE_SELF|unix.IN_IGNORED) == 0: // its parent hears of that
	case f.parent == nil:
		t.forgetRoot()
	default:
		f.parent.note(f.name(), replaced)
	}
}

// hearOfName notes an event in a folder. A name that is written may be a hard link to any
// file. If it goes before it is looked at, only a walk can find that file. moving has the
// cookies of the written files that are between two names.
func (t *Tree) hearOfName(f *folder, name string, mask, cookie uint32, moving map[uint32]bool) {
	before := f.events[name]
	f.note(name, touched)
	switch {
	case mask&unix.IN_ISDIR != 0:
		if mask&(unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE) != 0 {
			f.events[name] |= replaced
		}
		// A folder that comes has no watch yet.
		t.doubt = t.doubt || mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0
	case mask&unix.IN_MOVED_FROM != 0:
		// A second rename is not followed: an exchange of two names has the same events.
		t.doubt = t.doubt || before&renamed != 0
		if before&written != 0 {
			moving[cookie] = true
		}
		f.events[name] &^= written
	case mask&(unix.IN_MOVED_TO|unix.IN_DELETE) != 0:
		t.doubt = t.doubt || before&written != 0
		if moving[cookie] {
			f.events[name] |= written | renamed
			delete(moving, cookie)
		}
	default:
		f.events[name] |= written
	}
}
