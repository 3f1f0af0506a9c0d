// Package excerpt says where a passage may be cut from a text. The hooks see only
// the passage, and cannot know a secret by half of it.
package excerpt

import (
	"strings"
	"unicode/utf8"
)

// Head returns at most size bytes of the start of a line, and some if size is over 3.
// It splits a word only if that word fills them all.
func Head(line string, size int) string {
	if len(line) <= size {
		return line
	}
	for size > 0 && !utf8.RuneStart(line[size]) {
		size--
	}
	half := size / 2
	if i := strings.LastIndex(line[half:size], "-----BEGIN "); i > 0 {
		return line[:half+i] // the mark has spaces
	}
	for _, from := range []int{half, 0} {
		for _, separators := range []string{" \t", ",;", `"'<>(){}[]&|`} {
			if i := strings.LastIndexAny(line[from:size], separators); i >= 0 {
				return line[:from+i+1]
			}
		}
		for end := size; end > from; end-- {
			if line[end-1] >= utf8.RuneSelf { // some scripts have no spaces
				return line[:end]
			}
		}
	}
	if i := strings.LastIndexAny(line[:size], ".:/"); i >= 0 { // some secrets have these
		return line[:i+1]
	}
	return line[:size]
}

// Key follows a text, piece by piece, into and out of its private keys, whose lines
// are known only by the BEGIN before them or the END after them.
type Key struct {
	// Open says that the text so far ends within a key.
	Open bool
}

// Read takes the next piece, and reports whether it lies within a key and has
// neither mark.
func (k *Key) Read(piece string) (bare bool) {
	const mark = "PRIVATE KEY"
	at := strings.LastIndex(piece, mark)
	if at >= 0 {
		k.Open = strings.HasPrefix(piece[max(strings.LastIndex(piece[:at], "-----"), 0):], "-----BEGIN ")
	}
	// A page may quote a BEGIN alone.
	if last := piece[strings.LastIndexByte(piece, '\n')+1:]; k.Open && strings.TrimSpace(last) != "" {
		k.Open = strings.Contains(last, mark) || hasBase64(last)
	}
	return k.Open && at < 0
}

func hasBase64(line string) bool {
	const shortest = 40
	run := 0
	for _, c := range []byte(line) {
		if letter := c | 0x20; 'a' <= letter && letter <= 'z' || '0' <= c && c <= '9' || c == '+' || c == '/' {
			if run++; run == shortest {
				return true
			}
		} else {
			run = 0
		}
	}
	return false
}
