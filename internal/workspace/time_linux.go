package workspace

import (
	"io/fs"
	"syscall"
	"time"
)

// ChangeTime is when a file last changed. Unlike its modification time, no program can set it.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
