// Package textfile reads text as people save it: in UTF-8, or in UTF-16 with a
// byte order mark. It never guesses an encoding.
package textfile

import (
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decoder follows a byte order mark, and removes it. It leaves bytes that are not
// valid UTF-8 as they are, so that a caller can tell.
func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

func toUTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(decoder(), data) // the decoder replaces what is not valid UTF-16
	return text
}

// NewReader gives a file's text in UTF-8, with no byte order mark. Line ends,
// and bytes that are not valid UTF-8, stay as they are.
func NewReader(file io.Reader) io.Reader { return transform.NewReader(file, decoder()) }

// Decode returns a file's text in UTF-8, with no byte order mark and with LF
// line ends. Bytes that are not valid in the file's encoding become U+FFFD.
func Decode(data []byte) string {
	text := strings.ToValidUTF8(string(toUTF8(data)), "\ufffd")
	return strings.ReplaceAll(text, lineEnd(text), "\n")
}

// Garbling says what is wrong with a file that is [Garbled].
const Garbling = "not UTF-8, so some characters are lost; save it as UTF-8"

// Garbled reports whether a file is in an encoding that [Decode] does not know,
// such as Windows-1252.
func Garbled(data []byte) bool { return !utf8.Valid(data) && !utf8.Valid(toUTF8(data)) }

// lineEnd returns CRLF if text has any, CR if it has that and no LF, or else LF.
func lineEnd(text string) string {
	switch {
	case strings.Contains(text, "\r\n"):
		return "\r\n"
	case strings.Contains(text, "\r") && !strings.Contains(text, "\n"):
		return "\r"
	}
	return "\n"
}

// LineCount counts the lines of text. The last needs no line end.
func LineCount(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
}
