//go:build !linux && !darwin

package workspace

// FolderID is empty here: a renamed folder cannot be told from another.
func FolderID(string) string { return "" }
