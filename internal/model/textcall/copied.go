package textcall

import (
	"slices"
	"strings"
	"unicode"
)

// CopiedFrom reports whether a text holds one of the calls, so that the model
// may only be repeating it.
func (f Found) CopiedFrom(text string) bool {
	return slices.ContainsFunc(f.Calls, func(call Call) bool { return call.heldBy(text) })
}

// heldBy looks for a call in the same form, with all of this one's words close
// by. So it sees through line numbers, other spacing and another order of keys.
func (c Call) heldBy(text string) bool {
	anchor := `"name`
	switch {
	case strings.HasPrefix(c.body, openFunction):
		anchor = openFunction
	case !strings.Contains(c.body, anchor):
		anchor = openCall
	}
	if !strings.Contains(text, anchor) {
		return false
	}
	words := strings.FieldsFunc(c.body, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	slices.Sort(words)
	words = slices.Compact(words)
	radius := 2*len(c.body) + 100
	for at := 0; ; {
		i := strings.Index(text[at:], anchor)
		if i < 0 {
			return false
		}
		at += i
		// This window also covers every anchor in the next radius bytes.
		near := text[max(at-radius, 0):min(at+2*radius, len(text))]
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(near, word) }) {
			return true
		}
		at = min(at+radius, len(text))
	}
}
