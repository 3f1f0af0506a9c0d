//go:build !unix

package tui

import "io"

// restoreOnCrash has no way to outlast a crash here.
func restoreOnCrash(io.Reader, io.Writer) (release func()) { return func() {} }
