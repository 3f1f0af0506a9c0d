//go:build !unix

package awake

// PauseTogether does nothing, since this system has no Ctrl-Z.
func PauseTogether() {}
