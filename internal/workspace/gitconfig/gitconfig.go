// Package gitconfig reads the files of git's configuration, without running git.
package gitconfig

import (
	"iter"
	"strings"
)

// Settings yields the settings in the text of one of git's files of configuration.
// A key is SECTION.NAME in lower case, with no subsection. A line that git would
// refuse is passed over, so that it hides none of the others.
func Settings(text string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		rest := strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
		var section, value string
		for {
			rest = strings.TrimLeft(rest, " \t\r\n")
			if rest == "" {
				return
			}
			if rest[0] == '[' {
				section, _ = cutName(rest[1:])
				rest = afterHeader(rest)
				continue
			}
			name, after := cutName(rest)
			after, assigned := strings.CutPrefix(strings.TrimLeft(after, " \t"), "=")
			if name == "" || !assigned {
				_, rest, _ = strings.Cut(rest, "\n")
				continue
			}
			value, rest = cutValue(after)
			if !yield(section+"."+name, value) {
				return
			}
		}
	}
}

func cutName(text string) (name, rest string) {
	rest = strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-")
	return strings.ToLower(text[:len(text)-len(rest)]), rest
}

// afterHeader returns what follows a section's header, which may be on the same line.
func afterHeader(text string) string {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n', c == ']' && !quoted:
			return text[i+1:]
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		}
	}
	return ""
}

var escapes = map[byte]string{'n': "\n", 't': "\t", 'b': "\b", '"': `"`, '\\': `\`, '\n': ""}

// cutValue reads a value up to the end of its last line.
func cutValue(text string) (value, rest string) {
	var out strings.Builder
	quoted := false
	end := 0 // of the value, without the white space after it
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n', !quoted && (c == '#' || c == ';'):
			_, rest, _ = strings.Cut(text[i:], "\n")
			return out.String()[:end], rest
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if out.Len() > 0 {
				out.WriteByte(c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			i++
			out.WriteString(escapes[text[i]])
		default:
			out.WriteByte(c)
		}
		end = out.Len()
	}
	return out.String()[:end], ""
}
