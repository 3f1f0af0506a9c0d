//go:build !linux

package app

// BlankEnv does nothing here.
func BlankEnv() {}
