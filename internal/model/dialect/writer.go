package dialect

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
)

// Writer builds a request's body by appending to it. Journals hold digests of
// what it writes, so it uses no JSON library: one may change its escapes or its
// order of keys. Every prefix is written as it is.
type Writer struct{ body []byte }

// Bytes returns all that has been written.
func (w *Writer) Bytes() []byte { return w.body }

// Tail ends a body whose last field is the list of messages.
func (w *Writer) Tail(forbidCalls bool) string {
	if forbidCalls {
		return `],"tool_choice":"none"}`
	}
	return "]}"
}

// Raw writes text as it is.
func (w *Writer) Raw(text string) *Writer {
	w.body = append(w.body, text...)
	return w
}

// Next begins an element of the open list, with a comma unless it is the first.
func (w *Writer) Next() *Writer {
	if w.body[len(w.body)-1] == '[' {
		return w
	}
	return w.Raw(",")
}

// Params writes further fields of the open object, in order of name.
func (w *Writer) Params(params map[string]json.RawMessage) {
	for _, name := range slices.Sorted(maps.Keys(params)) {
		w.Text(",", name).Raw(":").Raw(string(params[name]))
	}
}

// OptionalJSON writes prefix and value, unless value is empty.
func (w *Writer) OptionalJSON(prefix string, value json.RawMessage) *Writer {
	if len(value) == 0 {
		return w
	}
	return w.Raw(prefix).Raw(string(value))
}

// OptionalText is [Writer.Text], unless value is empty.
func (w *Writer) OptionalText(prefix, value string) *Writer {
	if value == "" {
		return w
	}
	return w.Text(prefix, value)
}

// Text writes prefix, and then value as a JSON string. Values come out of the
// journal's JSON, so they are valid UTF-8.
func (w *Writer) Text(prefix, value string) *Writer {
	const digits = "0123456789abcdef"
	b := append(append(w.body, prefix...), '"')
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
	w.body = b
	return w.Raw(`"`)
}

// SystemText joins the sections of a header.
func SystemText(h event.RequestHeader) string {
	texts := make([]string, len(h.Sections))
	for i, section := range h.Sections {
		texts[i] = section.Text
	}
	return strings.Join(texts, "\n\n")
}
