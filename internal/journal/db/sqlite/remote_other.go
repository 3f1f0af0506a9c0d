//go:build !linux && !darwin && !windows

package sqlite

// NetworkDisk returns "", since Bridle cannot tell on this system.
func NetworkDisk(string) string { return "" }
