package surface

import (
	"cmp"

	"github.com/bridle/bridle/host/event"
)

// What this file writes, for chat completions, is part of the [Encoding].

func chatHead(h event.RequestHeader) []byte {
	b := appendField(nil, `{"model":`, h.Model)
	b = appendParams(append(b, `,"stream":true,"stream_options":{"include_usage":true}`...), h)
	if len(h.Tools) > 0 {
		b = append(b, `,"tools":[`...)
		for _, tool := range h.Tools {
			b = appendField(comma(b), `{"type":"function","function":{"name":`, tool.Name)
			b = appendField(b, `,"description":`, tool.Description)
			b = append(appendRaw(b, `,"parameters":`, tool.InputSchema), "}}"...)
		}
		b = append(b, ']')
	}
	b = append(b, `,"messages":[`...)
	if len(h.Sections) > 0 {
		b = append(appendField(b, `{"role":"system","content":`, systemText(h)), '}')
	}
	return b
}

func appendChatMessage(b []byte, entry Entry, h event.RequestHeader) []byte {
	b = comma(b)
	switch m := entry.Data.(type) {
	case event.UserMessage:
		b = appendField(b, `{"role":"user","content":`, m.Text)
	case event.ContextMessage:
		b = appendField(b, `{"role":"user","content":`, frame(m))
	case event.ToolResult:
		b = appendField(b, `{"role":"tool","tool_call_id":`, m.ID)
		b = appendField(b, `,"content":`, cmp.Or(m.Content, noOutput))
	case event.AssistantMessage:
		b = appendChatReply(b, m, entry.origin == originOf(h))
	}
	return append(b, '}')
}

func appendChatReply(b []byte, m event.AssistantMessage, sameOrigin bool) []byte {
	if len(m.Calls) == 0 {
		m.Text = cmp.Or(m.Text, noReply)
	}
	b = appendField(b, `{"role":"assistant","content":`, m.Text)
	if sameOrigin {
		b = appendOptional(b, `,"reasoning_content":`, m.Reasoning)
		b = appendRaw(b, `,"extra_content":`, m.Extra)
	}
	if len(m.Calls) == 0 {
		return b
	}
	b = append(b, `,"tool_calls":[`...)
	for _, call := range m.Calls {
		b = appendField(comma(b), `{"id":`, call.ID)
		b = append(appendCall(append(b, `,"type":"function","function":{`...), call), '}')
		if sameOrigin {
			b = appendRaw(b, `,"extra_content":`, call.Extra)
		}
		b = append(b, '}')
	}
	return append(b, ']')
}
