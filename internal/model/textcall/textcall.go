// Package textcall reads what a server has left in a reply's text because it does
// not know the model's markup: tool calls, and reasoning.
//
// Start at [Find]. Whether the calls may run is for the caller to decide.
package textcall

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
)

// Call is a call, with the text that it was read from.
type Call struct {
	event.Call
	// body is that text, without any <tool_call> tags.
	body string
}

// Found is the calls in a text. The zero value says that it has none.
type Found struct {
	// Start is where they begin. They run to the end of the text.
	Start int
	Calls []Call
	// Err says why the calls cannot be taken, in words for the model. Then the
	// last of Calls may have no tool.
	Err error
}

// ErrTextFollows says that calls can be read, but do not end the reply.
var ErrTextFollows = errors.New("text follows it")

// Closer is the tag that ends a call in most forms.
const Closer = closeCall

// Unclosed reports whether a text's last <tool_call> tag has no [Closer].
func Unclosed(text string) bool {
	return strings.LastIndex(text, openCall) > strings.LastIndex(text, closeCall)
}

// Find returns the calls with which a reply ends. It passes over what is quoted:
// code, block quotes, and markup in the middle of a sentence.
func Find(text string, tools []abi.ToolSpec) Found {
	if call, ok := readBare(text, tools); ok {
		return Found{Calls: []Call{call}}
	}
	if rest, marked := cutLeadMark(text); marked {
		return readMarked(rest, tools)
	}
	for at := 0; ; {
		start := nextOpener(text, at)
		if start < 0 {
			return Found{}
		}
		calls, rest, err := readCalls(text[start:], tools)
		switch {
		case rest != "" && !startsLine(text, start):
			at = len(text) - len(rest)
		case rest != "" && err == nil:
			return Found{Start: start, Calls: calls, Err: ErrTextFollows}
		default:
			return Found{Start: start, Calls: calls, Err: err}
		}
	}
}

// readCalls reads the calls with which text begins, and returns what follows them.
func readCalls(text string, tools []abi.ToolSpec) (all []Call, rest string, err error) {
	for rest = text; hasOpener(rest) && err == nil; {
		var calls []Call
		calls, rest, err = readMarkup(rest, tools)
		all = append(all, calls...)
		rest = trimStart(rest)
	}
	for _, call := range all {
		err = cmp.Or(err, checkOffered(call.Tool, tools))
	}
	return all, rest, err
}

func hasOpener(text string) bool {
	return strings.HasPrefix(text, openCall) || strings.HasPrefix(text, openFunction)
}

// startsLine reports whether only spaces come before text[i] on its line.
func startsLine(text string, i int) bool {
	before := strings.TrimRight(text[:i], " ")
	return before == "" || strings.HasSuffix(before, "\n")
}

func trimStart(text string) string { return strings.TrimLeft(text, " \t\r\n") }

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
