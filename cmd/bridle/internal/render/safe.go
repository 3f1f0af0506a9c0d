package render

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/text/plainjson"
)

// isControl reports whether a terminal does something with r other than show it.
func isControl(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// escapeControls writes out the control characters in text, but for those in keep.
func escapeControls(text, keep string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case !isControl(r) || strings.ContainsRune(keep, r):
			out.WriteRune(r)
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\t':
			out.WriteString(`\t`)
		case r < utf8.RuneSelf:
			fmt.Fprintf(&out, `\x%02x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

// Line makes text safe to show on one line. It leaves nothing out.
func Line(text string) string { return escapeControls(text, "") }

var (
	// noise is what ordinary programs print, and nobody needs to see.
	noise = lazy.Regexp(`\x1b\[[0-9;]{0,32}m|\r(\n)`)
	// noiseBegun matches an end that the next piece may turn into noise.
	noiseBegun = lazy.Regexp(`(\x1b(\[[0-9;]{0,32})?|\r)$`)
)

// Text makes text safe to show. It keeps lines and tabs, and drops colour codes.
func Text(text string) string { return escapeControls(noise().ReplaceAllString(text, "$1"), "\n\t") }

// Stream is [Text] for text that arrives in pieces, wherever they were cut.
type Stream struct{ held string }

// Next returns what can be shown now that piece has arrived.
func (s *Stream) Next(piece string) string {
	text := s.held + piece
	end := len(text)
	for i := end - 1; i >= 0 && i > end-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRuneInString(text[i:]) {
			end = i
			break
		}
	}
	if begun := noiseBegun().FindStringIndex(text); begun != nil {
		end = begun[0]
	}
	s.held = text[end:]
	return Text(text[:end])
}

// End returns the rest, and makes the stream ready for another text.
func (s *Stream) End() string {
	rest := s.held
	s.held = ""
	return Text(rest)
}

// JSON writes a value as one line. It decodes to the same value, and holds no
// character that a terminal acts on.
func JSON[T any](w io.Writer, value T) error {
	encoded, err := plainjson.Marshal(value)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, Escape(string(encoded), isControl)+"\n")
	return err
}

// Escape replaces each character that picks accepts by its \uXXXX form.
func Escape(text string, picks func(rune) bool) string {
	var out strings.Builder
	for _, r := range text {
		if picks(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
