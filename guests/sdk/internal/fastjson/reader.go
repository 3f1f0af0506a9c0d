// Package fastjson reads and writes JSON without reflection, and passes over
// text eight bytes at a time. In Wasm, encoding/json would take most of a call.
package fastjson

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Reader reads values from valid JSON in UTF-8, such as the host writes. A value
// of another type than the one asked for makes it fail, after which it reads
// nothing. On invalid JSON it ends, but need not fail.
type Reader struct {
	rest   string
	failed bool
}

// NewReader returns a reader at the start of text.
func NewReader(text string) *Reader { return &Reader{rest: text} }

// Fail makes the reader fail.
func (r *Reader) Fail() { r.rest, r.failed = "", true }

// Done reports whether the whole text was read without failing.
func (r *Reader) Done() bool { return r.Peek() == 0 && r.rest == "" && !r.failed }

// Peek returns the first byte of the next value, or 0 at the end.
func (r *Reader) Peek() byte {
	for ; r.rest != ""; r.rest = r.rest[1:] {
		if r.rest[0] > ' ' {
			return r.rest[0]
		}
	}
	return 0
}

func (r *Reader) take(b byte) bool {
	if r.Peek() != b {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *Reader) expect(b byte) {
	if !r.take(b) {
		r.Fail()
	}
}

// Object reads an object. member must read the value of its key.
func (r *Reader) Object(member func(key string)) {
	for r.expect('{'); !r.failed && !r.take('}'); r.take(',') {
		key := r.Text()
		r.expect(':')
		member(key)
	}
}

// Array reads an array. element must read one value.
func (r *Reader) Array(element func()) {
	for r.expect('['); !r.failed && !r.take(']'); r.take(',') {
		element()
	}
}

// Int reads a whole number.
func (r *Reader) Int() int {
	n, err := strconv.Atoi(r.Raw())
	if err != nil {
		r.Fail()
	}
	return n
}

// Bool reads true or false.
func (r *Reader) Bool() bool {
	word := r.Raw()
	if word != "true" && word != "false" {
		r.Fail()
	}
	return word == "true"
}

// Raw reads any value, and returns it as it was written.
func (r *Reader) Raw() string {
	first := r.Peek()
	start := r.rest
	switch first {
	case '{':
		r.Object(func(string) { r.Raw() })
	case '[':
		r.Array(func() { r.Raw() })
	case '"':
		r.literal()
	default:
		end := 0
		for end < len(start) && start[end] > ' ' && start[end] != ',' && start[end] != ']' && start[end] != '}' {
			end++
		}
		r.rest = start[end:]
		if end == 0 {
			r.Fail()
		}
	}
	return start[:len(start)-len(r.rest)]
}

// literal reads a string, and returns what stands between its quotes.
func (r *Reader) literal() (text string, escaped bool) {
	r.expect('"')
	for i := plain(r.rest, 0); i < len(r.rest); i = plain(r.rest, i+2) {
		if r.rest[i] == '"' {
			text, r.rest = r.rest[:i], r.rest[i+1:]
			return text, escaped
		}
		escaped = true
	}
	r.Fail()
	return "", false
}

// Text reads a string.
func (r *Reader) Text() string {
	text, escaped := r.literal()
	if !escaped {
		return text
	}
	out := make([]byte, 0, len(text))
	for {
		i := plain(text, 0)
		out = append(out, text[:i]...)
		if i+1 >= len(text) {
			return string(out)
		}
		char, size := unescape(text[i:])
		out, text = utf8.AppendRune(out, char), text[i+size:]
	}
}

// unescape decodes the escape that text starts with.
func unescape(text string) (char rune, size int) {
	switch text[1] {
	case 'n':
		return '\n', 2
	case 't':
		return '\t', 2
	case 'r':
		return '\r', 2
	case 'b':
		return '\b', 2
	case 'f':
		return '\f', 2
	case 'u':
		char = codeUnit(text)
		if utf16.IsSurrogate(char) {
			if pair := utf16.DecodeRune(char, codeUnit(text[6:])); pair != utf8.RuneError {
				return pair, 12
			}
		}
		return char, min(6, len(text))
	}
	return rune(text[1]), 2
}

func codeUnit(text string) rune {
	if len(text) >= 6 && strings.HasPrefix(text, `\u`) {
		if unit, err := strconv.ParseUint(text[2:6], 16, 16); err == nil {
			return rune(unit)
		}
	}
	return utf8.RuneError
}
