// Package responses speaks OpenAI's Responses API.
package responses

import (
	"encoding/json"
	"strconv"

	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model/dialect"
	"github.com/bridle/bridle/internal/recipe"
)

// Dialect is the API.
var Dialect = dialect.Dialect{
	Path:       "responses",
	Authorize:  dialect.Bearer,
	Params:     params,
	Encodings:  []int{surface.Encoding, surface.TextCallEncoding},
	NewEncoder: newEncoder,
	NewDecoder: func() dialect.Decoder { return new(decoder) },
	Errors: []dialect.KnownError{
		{Phrase: "encrypted content is not supported", Advice: "this model does not reason: set body = { include = [] } under {table}"},
		{Phrase: "invalid_encrypted_content", Advice: "the session's reasoning was encrypted for another account: go back to that key, or start a new session"},
	},
	NotFoundAdvice: `; if the server has no Responses API, set api = "chat" under {table}`,
}

func params(settings recipe.Model, _ dialect.Params) dialect.Params {
	p := dialect.CommonParams(settings, "max_output_tokens")
	if p["include"] == nil {
		p["include"] = json.RawMessage(`["reasoning.encrypted_content"]`)
	}
	if settings.ReasoningEffort != "" {
		reasoning := dialect.Params{}
		_ = json.Unmarshal(p["reasoning"], &reasoning) // Anything but a table is replaced.
		reasoning["effort"] = json.RawMessage(strconv.Quote(settings.ReasoningEffort))
		p["reasoning"], _ = json.Marshal(reasoning) // Its values are JSON already.
	}
	return p
}
