//go:build unix

package checkpoint

import (
	"os"
	"syscall"
)

// takeOwner gives a new file in dir the owner of another, so that root leaves no file
// of its own in somebody's workspace. Nobody else can give files away.
func takeOwner(dir *os.Root, name, model string) error {
	info, err := dir.Lstat(model)
	if err != nil || os.Geteuid() != 0 {
		return nil
	}
	if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
		return dir.Lchown(name, int(owner.Uid), int(owner.Gid))
	}
	return nil
}

// hasOtherNames reports whether a file in dir has hard links.
func hasOtherNames(dir *os.Root, name string) bool {
	info, err := dir.Lstat(name)
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink > 1
}

func inodeOf(info os.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
