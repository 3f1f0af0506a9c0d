package sqlite

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

// NetworkDisk names the kind of network disk that holds a folder, or returns "".
func NetworkDisk(dir string) string {
	root, err := windows.UTF16PtrFromString(filepath.VolumeName(dir) + `\`)
	if err != nil || windows.GetDriveType(root) != windows.DRIVE_REMOTE {
		return ""
	}
	return "SMB"
}
