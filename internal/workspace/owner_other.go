//go:build !unix

package workspace

import "io/fs"

func isUsers(fs.FileInfo) bool { return true }
