//go:build !linux

package tree

// watcher does not exist here, so each refresh is a walk.
type watcher struct{}

func newWatcher(string) *watcher             { return nil }
func (*watcher) add(string) (int32, error)   { return 0, errUnwatchable }
func (*watcher) assign(*folder, int32) error { return errUnwatchable }
func (*watcher) release(*folder)             {}
func (*watcher) sweep()                      {}
func (*watcher) read(*Tree)                  {}
func (*watcher) close()                      {}
