package textcall

import "strings"

const openThink, closeThink = "<think>", "</think>"

// CutReasoning takes a <think> element off the start of a text. One that is never
// closed holds all of it.
func CutReasoning(text string) (reasoning, rest string) {
	inside, found := strings.CutPrefix(trimStart(text), openThink)
	if !found {
		return "", text
	}
	reasoning, rest, _ = strings.Cut(inside, closeThink)
	return strings.TrimSpace(reasoning), trimStart(rest)
}
