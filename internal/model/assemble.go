package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
)

// Bounds on one reply, far above any model's output limit.
const (
	maxReplyBytes = 4 << 20
	maxCalls      = 2048
)

const noIndex = -1

// delta is a piece of a reply. What is empty in it is absent.
type delta struct {
	text, reasoning string
	extra           json.RawMessage
	items           []event.ReplyItem
	calls           []callDelta
	finish          string
	usage           event.Usage
}

// callDelta is a piece of a tool call.
type callDelta struct {
	index          int // or noIndex
	id, name, args string
	extra          json.RawMessage
}

// assembler joins deltas into a reply. It knows no transport and no wire format.
type assembler struct {
	text, reasoning strings.Builder
	extra           json.RawMessage
	items           []event.ReplyItem
	calls           []*openCall
	finish          string
	usage           event.Usage
	// size counts the bytes held, so it grows only when a delta brings news.
	size int
}

type openCall struct {
	index    int
	id, name string
	args     []byte
	end      objectEnd // of args
	extra    json.RawMessage
	// announced says that the last delta held the name alone, and no id.
	announced bool
}

func (a *assembler) add(d delta) {
	a.text.WriteString(d.text)
	a.reasoning.WriteString(d.reasoning)
	a.size += len(d.text) + len(d.reasoning)
	a.setExtra(&a.extra, d.extra)
	for _, item := range d.items {
		a.items = append(a.items, item)
		a.size += len(item.Reasoning)
	}
	for _, piece := range d.calls {
		if len(a.calls) <= maxCalls {
			a.addToCall(piece)
		}
	}
	// Nothing takes back CutOff or Filtered, which keep a cut-off call from running.
	if d.finish != "" && d.finish != a.finish && !Incomplete(a.finish) {
		a.finish = d.finish
		a.size += len(d.finish)
	}
	// Counts are totals so far, and may come in separate chunks.
	a.usage.Input = max(a.usage.Input, d.usage.Input)
	a.usage.Cached = max(a.usage.Cached, d.usage.Cached)
	a.usage.Output = max(a.usage.Output, d.usage.Output)
}

func (a *assembler) setExtra(to *json.RawMessage, extra json.RawMessage) {
	if extra != nil && !bytes.Equal(*to, extra) {
		*to = extra
		a.size += len(extra)
	}
}

func (a *assembler) addToCall(d callDelta) {
	call := a.continued(d)
	if call != nil && call.announced && call.restartedBy(d) {
		// What looked like a repeat of the name was a second call of the tool.
		call, d.name = nil, call.name
	}
	if call == nil {
		call = &openCall{index: d.index}
		a.calls = append(a.calls, call)
	}
	call.announced = d.name != "" && d.id == "" && d.args == ""
	if call.id == "" {
		call.id = d.id
		a.size += len(d.id)
	}
	// A name comes in pieces, or whole in every delta.
	if d.name != call.name {
		call.name += d.name
		a.size += len(d.name)
	}
	if call.restartedBy(d) && call.replacedBy(d) {
		a.size -= len(call.args)
		call.args, call.end = nil, objectEnd{}
	}
	call.args = append(call.args, d.args...)
	a.size += len(d.args)
	a.setExtra(&call.extra, d.extra)
}

// continued returns the call that d belongs to, or nil if d opens a new one.
func (a *assembler) continued(d callDelta) *openCall {
	inPlace := func(c *openCall) bool { return d.index == noIndex || c.index == d.index }
	call := a.last(inPlace)
	if d.id != "" {
		// Some servers give every call one id, and some every piece a new index.
		same := a.last(func(c *openCall) bool { return c.id == d.id && (inPlace(c) || d.name == "" && call == nil) })
		if same != nil {
			if d.name != "" && same.restartedBy(d) && (d.name != same.name || !same.replacedBy(d)) {
				return nil
			}
			return same
		}
	}
	switch {
	case call == nil:
		return nil
	case d.id != "" && call.id != "":
		// A new id opens a call, unless all that it brings is missing arguments.
		if d.name != "" || d.args == "" || call.whole() {
			return nil
		}
	case d.name != "" && call.name != "":
		// With no ids to go by, a name opens a call where it cannot be a piece or
		// a repeat of the last one's.
		if call.restartedBy(d) || d.name != call.name && (len(call.args) > 0 || d.index == noIndex) {
			return nil
		}
	}
	return call
}

func (a *assembler) last(match func(*openCall) bool) *openCall {
	for _, call := range slices.Backward(a.calls) {
		if match(call) {
			return call
		}
	}
	return nil
}

// whole reports whether the arguments are a finished object.
func (c *openCall) whole() bool { return c.end.reached(c.args) }

// objectEnd follows a text as it grows, and reads no byte of it twice but to
// validate it once. Code in arguments has many braces that look like the end.
type objectEnd struct {
	read, depth     int
	quoted, escaped bool
	closed, valid   bool
}

// reached reports whether the text is one JSON object.
func (e *objectEnd) reached(text []byte) bool {
	for _, b := range text[e.read:] {
		e.read++
		switch {
		case e.closed:
			e.valid = e.valid && strings.IndexByte(" \t\r\n", b) >= 0
		case e.escaped:
			e.escaped = false
		case e.quoted:
			e.quoted, e.escaped = b != '"', b == '\\'
		case b == '"':
			e.quoted = true
		case b == '{':
			e.depth++
		case b == '}':
			e.depth--
			e.closed = e.depth <= 0
			e.valid = e.closed && json.Valid(text[:e.read])
		}
	}
	return e.valid
}

// restartedBy reports whether d begins an object after the arguments have ended.
func (c *openCall) restartedBy(d callDelta) bool {
	return strings.HasPrefix(d.args, "{") && c.whole()
}

// replacedBy reports whether the arguments were a placeholder for d's, or are
// just what d repeats.
func (c *openCall) replacedBy(d callDelta) bool {
	return string(c.args) == "{}" || string(c.args) == d.args
}

func (a *assembler) finished() bool { return a.finish != "" }

func (a *assembler) message() event.AssistantMessage {
	m := event.AssistantMessage{
		Text:         a.text.String(),
		Reasoning:    a.reasoning.String(),
		Extra:        a.extra,
		Items:        a.items,
		FinishReason: a.finish,
		Usage:        a.usage,
	}
	for _, call := range a.calls {
		args := string(call.args)
		if strings.TrimSpace(args) == "" {
			args = ""
		}
		if call.name != "" || args != "" {
			m.Calls = append(m.Calls, event.Call{ID: call.id, Tool: call.name, Arguments: cmp.Or(args, "{}"), Extra: call.extra})
		}
	}
	return m
}
