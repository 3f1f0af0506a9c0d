// Package chat speaks OpenAI's chat completions API, which most servers offer.
package chat

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model/dialect"
	"github.com/bridle/bridle/internal/recipe"
)

// Dialect is the API.
var Dialect = dialect.Dialect{
	Path:       "chat/completions",
	Authorize:  dialect.Bearer,
	Params:     params,
	TakesStop:  true,
	Encodings:  []int{surface.Encoding, surface.TextCallEncoding},
	NewEncoder: newEncoder,
	NewDecoder: func() dialect.Decoder { return new(decoder) },
}

func params(settings recipe.Model, refused dialect.Params) dialect.Params {
	p := dialect.CommonParams(settings, limitField(settings.BaseURL, refused))
	if settings.ReasoningEffort != "" {
		p["reasoning_effort"] = json.RawMessage(strconv.Quote(settings.ReasoningEffort))
	}
	return p
}

// limitField guesses the name of the output limit. OpenAI's newer models want one,
// and most servers know only the other.
func limitField(baseURL string, refused dialect.Params) string {
	const older, newer = "max_tokens", "max_completion_tokens"
	switch {
	case refused[older] != nil:
		return newer
	case refused[newer] != nil:
		return older
	}
	if u, err := url.Parse(baseURL); err == nil {
		host := "." + strings.ToLower(u.Hostname())
		for _, domain := range []string{".openai.com", ".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"} {
			if strings.HasSuffix(host, domain) {
				return newer
			}
		}
	}
	return older
}
