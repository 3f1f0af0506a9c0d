// Package version says which Bridle this is.
package version

import (
	"runtime/debug"
	"sync"
)

const module = "github.com/bridle/bridle"

// String returns the module's version as the go command recorded it, or "devel".
var String = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
})
