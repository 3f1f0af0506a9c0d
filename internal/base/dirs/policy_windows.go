package dirs

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

// Policy returns the path of the machine's policy. No variable or flag moves it.
func Policy() string {
	folder, err := windows.KnownFolderPath(windows.FOLDERID_ProgramData, windows.KF_FLAG_DEFAULT)
	if err != nil {
		folder = `C:\ProgramData`
	}
	return filepath.Join(folder, "bridle", "policy.toml")
}
