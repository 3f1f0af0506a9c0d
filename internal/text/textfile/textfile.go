// Package textfile reads text as people save it.
package textfile

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// Decode returns a file's text in UTF-8, with no byte order mark and with LF
// line ends. Bytes that are not valid in the file's encoding become U+FFFD.
func Decode(data []byte) string {
	if enc := UTF16(data); enc != nil {
		if decoded, err := enc.NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	text := strings.ToValidUTF8(strings.TrimPrefix(string(data), "\ufeff"), "\ufffd")
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return text
}

// Garbling says what is wrong with a file that is [Garbled].
const Garbling = "not UTF-8, so some characters are lost; save it as UTF-8"

// Garbled reports whether a file is in an encoding that [Decode] does not know,
// such as Windows-1252.
func Garbled(data []byte) bool { return UTF16(data) == nil && !utf8.Valid(data) }

// UTF16 returns the encoding of a file that starts with head, or nil if it is
// not UTF-16. The encoding treats a byte order mark as a character, so a round
// trip through it keeps the mark or its absence.
func UTF16(head []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(head, []byte{0xff, 0xfe}) || wideASCII(head, 0):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(head, []byte{0xfe, 0xff}) || wideASCII(head, 1):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// wideASCII reports whether head starts with ASCII text in 16-bit units whose
// low byte is at the given offset.
func wideASCII(head []byte, low int) bool {
	const least, most = 2, 8
	units := min(len(head)/2, most)
	for i := range units {
		if c := head[2*i+low]; head[2*i+1-low] != 0 || c < '\t' || c > '~' {
			return false
		}
	}
	return units >= least
}

// LineCount counts the lines of text. The last needs no line end.
func LineCount(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
}
