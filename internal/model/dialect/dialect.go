// Package dialect says what the package of one model API provides, and holds the
// parts that such packages share. Package model has the table of them.
package dialect

import (
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
)

// Dialect is one model API.
type Dialect struct {
	// Encodings are the versions that NewEncoder can write. New headers get the first.
	Encodings []int
	// NewEncoder begins a body, and writes all that comes before its first message.
	NewEncoder func(event.RequestHeader) surface.Encoder
}
