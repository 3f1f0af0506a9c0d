package sqlite

import "golang.org/x/sys/unix"

// NetworkDisk names the kind of network disk that holds a folder, or returns "".
func NetworkDisk(dir string) string {
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil || disk.Flags&unix.MNT_LOCAL != 0 {
		return ""
	}
	return unix.ByteSliceToString(disk.Fstypename[:])
}
