package surface

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
)

// Encoding is the version of the rules in the encode files. Journals hold digests
// of their output, so no byte of it may change within a version. That is why they
// write JSON themselves: a library may change its escapes or its order of keys.
const Encoding = 1

// TextCallEncoding is [Encoding] for a model that writes its calls as text. Its
// template may show no structured call, so such calls go back as they were written.
// With no call to answer, their results go as the user's messages.
const TextCallEncoding = 2

// tail closes the list of messages, and the request.
const tail = "]}"

// Responses is a header's API for the Responses API. Chat completions have no name.
const Responses = "responses"

// encodeHead returns a request up to its first message.
func encodeHead(h event.RequestHeader) []byte {
	if h.API == Responses {
		return responsesHead(h)
	}
	return chatHead(h)
}

// appendMessage adds one entry to the open list of messages.
func appendMessage(b []byte, entry Entry, h event.RequestHeader) []byte {
	if entry.textCall && h.Encoding == TextCallEncoding {
		entry.Data = asText(entry.Data)
	}
	if h.API == Responses {
		return appendResponsesItems(b, entry, h)
	}
	return appendChatMessage(b, entry, h)
}

// asText turns a reply with calls, or a result, into a plain message. A result gets
// the tags that the templates of Hermes and Qwen give it.
func asText(message event.Data) event.Data {
	switch m := message.(type) {
	case event.AssistantMessage:
		m.Text, m.Calls = m.Text+m.CallText, nil
		return m
	case event.ToolResult:
		return event.UserMessage{Text: "<tool_response>\n" + cmp.Or(m.Content, noOutput) + "\n</tool_response>"}
	}
	return message
}

// Some servers refuse a message with no content.
const noOutput, noReply = "(no output)", "(no reply)"

func appendParams(b []byte, h event.RequestHeader) []byte {
	for _, name := range slices.Sorted(maps.Keys(h.Params)) {
		b = append(append(appendField(b, ",", name), ':'), h.Params[name]...)
	}
	return b
}

func systemText(h event.RequestHeader) string {
	texts := make([]string, len(h.Sections))
	for i, section := range h.Sections {
		texts[i] = section.Text
	}
	return strings.Join(texts, "\n\n")
}

// appendCall writes a call's name and arguments. Servers refuse a history in
// which one has no name, or arguments that are not an object.
func appendCall(b []byte, call event.Call) []byte {
	if !strings.HasPrefix(strings.TrimSpace(call.Arguments), "{") || !json.Valid([]byte(call.Arguments)) {
		call.Arguments = "{}"
	}
	return appendField(appendField(b, `"name":`, cmp.Or(call.Tool, "unnamed")), `,"arguments":`, call.Arguments)
}

var (
	// angled matches the frame's own tag, and the tokens with which chat templates
	// begin and end a message. Some servers honour those in a message's text.
	angled = lazy.Regexp(`<((?i:[\s/]*context\b)|[|｜][\w▁]+[|｜]?>|\w+\|>|(?:start|end)_of_turn>)`)
	// bracketed matches the same tokens of Mistral's templates.
	bracketed = lazy.Regexp(`\[(/?(?:INST|SYSTEM_PROMPT|TOOL_RESULTS|TOOL_CALLS|AVAILABLE_TOOLS)\])`)
	attribute = strings.NewReplacer("&", "&amp;", `"`, "&quot;", "<", "&lt;", ">", "&gt;", "\n", " ", "\r", " ")
)

// frame wraps context in a tag that its text can neither close nor imitate, in a
// message that its text cannot end. Results get no such care: the model must see
// a file's bytes to edit it.
func frame(m event.ContextMessage) string {
	open := `<context source="` + attribute.Replace(m.Source) + `"`
	if m.ID != "" {
		open += ` id="` + attribute.Replace(m.ID) + `"`
	}
	return bracketed().ReplaceAllString(open+">\n"+angled().ReplaceAllString(m.Text, "&lt;$1"), "&#91;$1") + "\n</context>"
}

// comma separates the elements of a list.
func comma(b []byte) []byte {
	if b[len(b)-1] == '[' {
		return b
	}
	return append(b, ',')
}

func appendRaw(b []byte, key string, value json.RawMessage) []byte {
	if len(value) == 0 {
		return b
	}
	return append(append(b, key...), value...)
}

func appendOptional(b []byte, key, value string) []byte {
	if value == "" {
		return b
	}
	return appendField(b, key, value)
}

// appendField writes key as it is, and then value as a JSON string. Values
// come out of the journal's JSON, so they are valid UTF-8.
func appendField(b []byte, key, value string) []byte {
	const digits = "0123456789abcdef"
	b = append(append(b, key...), '"')
	for i := range len(value) {
		switch c := value[i]; {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c == '\n':
			b = append(b, `\n`...)
		case c == '\t':
			b = append(b, `\t`...)
		case c < ' ':
			b = append(b, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		default:
			b = append(b, c)
		}
	}
	return append(b, '"')
}
