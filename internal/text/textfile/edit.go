package textfile

import (
	"errors"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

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
