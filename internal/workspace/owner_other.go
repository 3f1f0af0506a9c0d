//go:build !unix

package workspace

import "io/fs"

func isUsers(fs.FileInfo) bool { return true }

// HardLinks counts the names that a file has.
func HardLinks(fs.FileInfo) int { return 1 }
