//go:build !linux && !darwin

package files

import (
	"io/fs"
	"os"
)

// Here a new file takes its owner and its access list from its folder.

func keepOwner(*os.File, fs.FileInfo) bool { return false }
func keepAttributes(_, _ *os.File)         {}
