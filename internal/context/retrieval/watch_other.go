//go:build !linux

package retrieval

// watch knows nothing here, so each search walks the workspace.
type watch struct{}

func (*watch) add(string)  {}
func (*watch) quiet() bool { return false }
func (*watch) close()      {}
