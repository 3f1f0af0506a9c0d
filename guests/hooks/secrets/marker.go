package secrets

import (
	"slices"
	"strings"
)

// A marker is markerOpen, a name and "]". This hook names the kind of secret.
// The host, which masks the values of .env files, names the variable.
const markerOpen = "[REDACTED:"

// nextMarker returns the bounds of the first marker, or else the text's end twice.
func nextMarker(text string) (start, end int) {
	for {
		i := strings.Index(text[end:], markerOpen)
		if i < 0 {
			return len(text), len(text)
		}
		start = end + i
		name := start + len(markerOpen)
		end = span(text, name, base64URL|dot, 128)
		if end > name && byteAt(text, end) == ']' {
			return start, end + 1
		}
	}
}

// markerNames returns the name in each of a text's markers.
func markerNames(text string) (names []string) {
	for {
		start, end := nextMarker(text)
		if start == end {
			return names
		}
		names = append(names, text[start+len(markerOpen):end-1])
		text = text[end:]
	}
}

// isKind reports whether this hook makes markers with that name.
func isKind(name string) bool {
	return slices.Contains([]string{"password", "token", "secret", "jwt"}, name) ||
		slices.ContainsFunc(shapes, func(s shape) bool { return s.kind == name })
}
