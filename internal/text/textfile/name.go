package textfile

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/base/lazy"
)

// EscapeName spells a path as one line of valid text. Each byte that is not
// UTF-8, or is part of a control character, becomes \xNN. So does a backslash
// that would pass for the start of such an escape.
func EscapeName(path string) string {
	if utf8.ValidString(path) && !strings.ContainsFunc(path, unicode.IsControl) && !strings.Contains(path, `\x`) {
		return path
	}
	var out strings.Builder
	for path != "" {
		r, size := utf8.DecodeRuneInString(path)
		invalid := r == utf8.RuneError && size == 1
		if invalid || unicode.IsControl(r) || r == '\\' && escapedByte().MatchString(path[:min(len(path), 4)]) {
			for _, b := range []byte(path[:size]) {
				fmt.Fprintf(&out, `\x%02x`, b)
			}
		} else {
			out.WriteString(path[:size])
		}
		path = path[size:]
	}
	return out.String()
}

var escapedByte = lazy.Regexp(`\\x([0189a-f][0-9a-f]|5c|7f)`)

// UnescapeName undoes [EscapeName]. Any other spelling is taken literally, so an
// escape cannot disguise an ordinary name from a hook or a person.
func UnescapeName(spelt string) string {
	if filepath.Separator == '\\' || !strings.Contains(spelt, `\x`) {
		return spelt
	}
	path := escapedByte().ReplaceAllStringFunc(spelt, func(escape string) string {
		b, _ := strconv.ParseUint(escape[2:], 16, 8) // the pattern admits only hex digits
		return string([]byte{byte(b)})
	})
	if EscapeName(path) != spelt {
		return spelt
	}
	return path
}
