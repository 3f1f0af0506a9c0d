// Package textfile reads text as people save it: in UTF-8, or in UTF-16 with a
// byte order mark. It never guesses an encoding.
package textfile

import (
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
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
// line ends. A lone CR ends a line only in a file that has no LF. Bytes that are not
// valid in the file's encoding become U+FFFD.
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

// utf16ByMark gives the encoding that a file's first two bytes name. Each treats
// the mark as a character, so a round trip keeps it.
var utf16ByMark = map[string]encoding.Encoding{
	"\xff\xfe": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"\xfe\xff": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
}

// Original is a file's content, ready for a change that leaves every other
// byte as it is.
type Original struct {
	// Text keeps the byte order mark, the line ends, and any bytes that are not UTF-8.
	Text  string
	utf16 encoding.Encoding
}

// ForEdit returns data as text that [Original.Encode] turns back into data.
func ForEdit(data []byte) (Original, error) {
	utf16 := utf16ByMark[string(data[:min(len(data), 2)])]
	if utf16 == nil {
		return Original{Text: string(data)}, nil
	}
	o := Original{"\ufeff" + string(toUTF8(data)), utf16}
	if o.Encode(o.Text) != string(data) {
		return Original{}, errors.New("the file is damaged UTF-16, and an edit would change other parts of it")
	}
	return o, nil
}

// Encode returns text in the file's encoding.
func (o Original) Encode(text string) string {
	if o.utf16 != nil {
		text, _ = o.utf16.NewEncoder().String(text) // it replaces what is not valid
	}
	return text
}

// LineEnd returns the line end for text that is added to the file.
func (o Original) LineEnd() string { return lineEnd(o.Text) }
