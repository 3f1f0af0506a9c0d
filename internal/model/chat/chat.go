// Package chat speaks OpenAI's chat completions API, which most servers offer.
package chat

import (
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model/dialect"
)

// Dialect is the API.
var Dialect = dialect.Dialect{
	Encodings:  []int{surface.Encoding, surface.TextCallEncoding},
	NewEncoder: newEncoder,
}
