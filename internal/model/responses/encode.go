package responses

import (
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model/dialect"
)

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
