package testguest

import (
	"os"
	"path/filepath"

	"github.com/bridle/bridle/sandbox"
)

// Engine returns an engine whose compiled code is shared with other test
// processes, and with later runs.
func Engine() *sandbox.Engine {
	var options sandbox.Options
	if cache, err := os.UserCacheDir(); err == nil {
		options.CacheDir = filepath.Join(cache, "bridle-test", "wasm")
	}
	return sandbox.NewEngine(options)
}
