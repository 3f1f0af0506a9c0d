package textfile

import (
	"errors"
	"strings"

	"golang.org/x/text/encoding"
)

// Original is a file's content, ready for a change that leaves every other
// byte as it is.
type Original struct {
	// Text keeps the byte order mark, the line ends, and any bytes that are not UTF-8.
	Text  string
	utf16 encoding.Encoding
}

// ForEdit returns data as text that [Original.Encode] turns back into data.
func ForEdit(data []byte) (Original, error) {
	o := Original{string(data), UTF16(data)}
	if o.utf16 != nil {
		// Both directions replace what is not valid, which the round trip shows.
		o.Text, _ = o.utf16.NewDecoder().String(o.Text)
		if o.Encode(o.Text) != string(data) {
			return Original{}, errors.New("the file is damaged UTF-16, and an edit would change other parts of it")
		}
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
func (o Original) LineEnd() string {
	switch {
	case strings.Contains(o.Text, "\r\n"):
		return "\r\n"
	case strings.Contains(o.Text, "\r") && !strings.Contains(o.Text, "\n"):
		return "\r"
	}
	return "\n"
}
