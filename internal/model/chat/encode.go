package chat

import (
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model/dialect"
)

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
