//go:build unix

package workspace

import (
	"io/fs"
	"os"
	"strconv"
	"syscall"
)

// isUsers reports whether a file is the user's. As for git, under sudo that is also who ran it.
func isUsers(info fs.FileInfo) bool {
	owner, user := int(info.Sys().(*syscall.Stat_t).Uid), os.Geteuid()
	return owner == user || user == 0 && strconv.Itoa(owner) == os.Getenv("SUDO_UID")
}

// HardLinks counts the names that a file has.
func HardLinks(info fs.FileInfo) int {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 1
	}
	return int(stat.Nlink)
}
