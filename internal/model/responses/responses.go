// Package responses speaks OpenAI's Responses API.
package responses

import (
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model/dialect"
)

// Dialect is the API.
var Dialect = dialect.Dialect{
	Encodings:  []int{surface.Encoding, surface.TextCallEncoding},
	NewEncoder: newEncoder,
}
