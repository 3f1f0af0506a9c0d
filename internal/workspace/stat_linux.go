package workspace

import (
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ChangeTime is when a file last changed. Unlike its modification time, no program can set it.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}

// FolderID returns a name that a folder keeps when it is renamed, and that no
// copy of it has. It is empty if the file system cannot tell. An inode's number
// alone would not do, since the next new folder may get it.
func FolderID(path string) string {
	var info unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &info)
	if err != nil || info.Mask&unix.STATX_BTIME == 0 || info.Btime.Sec == 0 {
		return ""
	}
	return fmt.Sprintf("%d@%d.%09d", info.Ino, info.Btime.Sec, info.Btime.Nsec)
}
