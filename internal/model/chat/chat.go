// Package chat speaks OpenAI's chat completions API, which most servers offer.
package chat

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/bridle/bridle/host/event"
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

// encoder's bytes are fixed: see [surface.Encoding].
type encoder struct{ dialect.Writer }

func newEncoder(h event.RequestHeader) surface.Encoder {
	e := new(encoder)
	e.Text(`{"model":`, h.Model).Raw(`,"stream":true,"stream_options":{"include_usage":true}`).Params(h.Params)
	if len(h.Tools) > 0 {
		e.Raw(`,"tools":[`)
		for _, tool := range h.Tools {
			e.Next().Text(`{"type":"function","function":{"name":`, tool.Name).Text(`,"description":`, tool.Description)
			e.OptionalJSON(`,"parameters":`, tool.InputSchema).Raw("}}")
		}
		e.Raw("]")
	}
	e.Raw(`,"messages":[`)
	if len(h.Sections) > 0 {
		e.Text(`{"role":"system","content":`, dialect.SystemText(h)).Raw("}")
	}
	return e
}

func (e *encoder) User(m event.UserMessage) {
	e.Next().Text(`{"role":"user","content":`, m.Text).Raw("}")
}

func (e *encoder) Result(m event.ToolResult) {
	e.Next().Text(`{"role":"tool","tool_call_id":`, m.ID).Text(`,"content":`, m.Content).Raw("}")
}

func (e *encoder) Reply(m event.AssistantMessage, _ bool) {
	e.Next().Text(`{"role":"assistant","content":`, m.Text)
	e.OptionalText(`,"reasoning_content":`, m.Reasoning).OptionalJSON(`,"extra_content":`, m.Extra)
	if len(m.Calls) > 0 {
		e.Raw(`,"tool_calls":[`)
		for _, call := range m.Calls {
			e.Next().Text(`{"id":`, call.ID)
			e.Text(`,"type":"function","function":{"name":`, call.Tool).Text(`,"arguments":`, call.Arguments).Raw("}")
			e.OptionalJSON(`,"extra_content":`, call.Extra).Raw("}")
		}
		e.Raw("]")
	}
	e.Raw("}")
}
