package surface

import (
	"cmp"

	"github.com/bridle/bridle/host/event"
)

// What this file writes, for the Responses API, is part of the [Encoding].

// responsesHead asks the server to keep nothing, so each request is all that the
// model sees.
func responsesHead(h event.RequestHeader) []byte {
	b := appendField(nil, `{"model":`, h.Model)
	b = appendParams(append(b, `,"stream":true,"store":false`...), h)
	if len(h.Tools) > 0 {
		b = append(b, `,"tools":[`...)
		for _, tool := range h.Tools {
			// Left to be strict, a server makes every optional argument required.
			b = appendField(comma(b), `{"type":"function","strict":false,"name":`, tool.Name)
			b = appendField(b, `,"description":`, tool.Description)
			b = append(appendRaw(b, `,"parameters":`, tool.InputSchema), '}')
		}
		b = append(b, ']')
	}
	if len(h.Sections) > 0 {
		b = appendField(b, `,"instructions":`, systemText(h))
	}
	return append(b, `,"input":[`...)
}

func appendResponsesItems(b []byte, entry Entry, h event.RequestHeader) []byte {
	const user = `{"type":"message","role":"user","content":`
	switch m := entry.Data.(type) {
	case event.UserMessage:
		return append(appendField(comma(b), user, m.Text), '}')
	case event.ContextMessage:
		return append(appendField(comma(b), user, frame(m)), '}')
	case event.ToolResult:
		b = appendField(comma(b), `{"type":"function_call_output","call_id":`, m.ID)
		return append(appendField(b, `,"output":`, cmp.Or(m.Content, noOutput)), '}')
	case event.AssistantMessage:
		if entry.origin != originOf(h) {
			m.Items = nil
		}
		return appendResponsesReply(b, m)
	}
	return b
}

// appendResponsesReply writes a reply's own items, or else its text and its calls.
// Those have no IDs, since a server that knows an ID wants the reasoning with it.
func appendResponsesReply(b []byte, m event.AssistantMessage) []byte {
	if len(m.Items) == 0 && (m.Text != "" || len(m.Calls) == 0) {
		b = appendOutputText(b, event.ReplyItem{Text: cmp.Or(m.Text, noReply)})
	}
	calls := m.Calls
	for _, item := range m.Items {
		switch {
		case len(item.Reasoning) > 0:
			b = append(comma(b), item.Reasoning...)
		case item.Text != "":
			b = appendOutputText(b, item)
		case len(calls) > 0:
			b, calls = appendFunctionCall(b, calls[0], item.ID), calls[1:]
		}
	}
	for _, call := range calls {
		b = appendFunctionCall(b, call, "")
	}
	return b
}

func appendOutputText(b []byte, item event.ReplyItem) []byte {
	b = append(comma(b), `{"type":"message","role":"assistant","status":"completed"`...)
	b = appendOptional(appendOptional(b, `,"id":`, item.ID), `,"phase":`, item.Phase)
	return append(appendField(b, `,"content":[{"type":"output_text","annotations":[],"text":`, item.Text), "}]}"...)
}

func appendFunctionCall(b []byte, call event.Call, id string) []byte {
	b = appendOptional(appendField(comma(b), `{"type":"function_call","call_id":`, call.ID), `,"id":`, id)
	return append(appendCall(append(b, ','), call), '}')
}
