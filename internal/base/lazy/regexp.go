// Package lazy keeps the cost of package-level values off the program's start.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is [regexp.MustCompile], put off until the first use.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
