package workspace

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// FolderID returns a name that a folder keeps when it is renamed, and that no
// copy of it has. It is empty if the file system cannot tell.
func FolderID(path string) string {
	var info unix.Stat_t
	if err := unix.Stat(path, &info); err != nil || info.Btim.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%d@%d.%09d", info.Ino, info.Btim.Sec, info.Btim.Nsec)
}
