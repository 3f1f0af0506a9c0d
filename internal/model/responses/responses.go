// Package responses speaks OpenAI's Responses API.
package responses

import (
	"encoding/json"
	"strconv"

	"github.com/bridle/bridle/host/event"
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

// encoder's bytes are fixed: see [surface.Encoding].
type encoder struct{ dialect.Writer }

// newEncoder asks the server to store nothing, so each request is all that the model sees.
func newEncoder(h event.RequestHeader) surface.Encoder {
	e := new(encoder)
	e.Text(`{"model":`, h.Model).Raw(`,"stream":true,"store":false`).Params(h.Params)
	if len(h.Tools) > 0 {
		e.Raw(`,"tools":[`)
		for _, tool := range h.Tools {
			// Strict is the default, and would make every optional argument required.
			e.Next().Text(`{"type":"function","strict":false,"name":`, tool.Name).Text(`,"description":`, tool.Description)
			e.OptionalJSON(`,"parameters":`, tool.InputSchema).Raw("}")
		}
		e.Raw("]")
	}
	if len(h.Sections) > 0 {
		e.Text(`,"instructions":`, dialect.SystemText(h))
	}
	e.Raw(`,"input":[`)
	return e
}

func (e *encoder) User(m event.UserMessage) {
	e.Next().Text(`{"type":"message","role":"user","content":`, m.Text).Raw("}")
}

func (e *encoder) Result(m event.ToolResult) {
	e.Next().Text(`{"type":"function_call_output","call_id":`, m.ID).Text(`,"output":`, m.Content).Raw("}")
}

// Reply writes a reply's own items, or else its text and its calls. Those have no
// IDs, since a server that recognises an ID wants the reasoning that came with it.
func (e *encoder) Reply(m event.AssistantMessage, sameModel bool) {
	if !sameModel {
		m.Items = nil // One model may be unable to decrypt another's reasoning.
	}
	if len(m.Items) == 0 && m.Text != "" {
		e.outputText(event.ReplyItem{Text: m.Text})
	}
	calls := m.Calls
	for _, item := range m.Items {
		switch {
		case len(item.Reasoning) > 0:
			e.Next().Raw(string(item.Reasoning))
		case item.Text != "":
			e.outputText(item)
		case len(calls) > 0:
			e.functionCall(calls[0], item.ID)
			calls = calls[1:]
		}
	}
	for _, call := range calls {
		e.functionCall(call, "")
	}
}

func (e *encoder) outputText(item event.ReplyItem) {
	e.Next().Raw(`{"type":"message","role":"assistant","status":"completed"`)
	e.OptionalText(`,"id":`, item.ID).OptionalText(`,"phase":`, item.Phase)
	e.Text(`,"content":[{"type":"output_text","annotations":[],"text":`, item.Text).Raw("}]}")
}

func (e *encoder) functionCall(call event.Call, id string) {
	e.Next().Text(`{"type":"function_call","call_id":`, call.ID).OptionalText(`,"id":`, id)
	e.Text(`,"name":`, call.Tool).Text(`,"arguments":`, call.Arguments).Raw("}")
}
