// Package clip shortens text without splitting a character.
package clip

import "unicode/utf8"

// Head returns at most size bytes from the start of text.
func Head(text string, size int) string {
	if len(text) <= size {
		return text
	}
	end := max(size, 0)
	// A character has at most three bytes after its first.
	for end > max(size-3, 0) && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// Tail returns at most size bytes from the end of text.
func Tail(text string, size int) string {
	if len(text) <= size {
		return text
	}
	first := len(text) - max(size, 0)
	start := first
	for start < min(first+3, len(text)) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

// Bytes is [Head], followed by an ellipsis if anything was cut.
func Bytes(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return Head(text, size) + "…"
}

// Chars returns at most count characters. If anything was cut, the last is an ellipsis.
func Chars(text string, count int) string {
	seen, cut := 0, 0
	for i := range text {
		seen++
		if seen == count {
			cut = i
		} else if seen > count {
			return text[:cut] + "…"
		}
	}
	return text
}
