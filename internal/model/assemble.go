package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/model/dialect"
)

// Bounds on one reply, far above any model's output limit.
const (
	maxReplyBytes = 4 << 20
	maxCalls      = 2048
)

// assembler joins deltas into a reply. It knows no transport and no wire format.
type assembler struct {
	text, reasoning strings.Builder
	extra           json.RawMessage
	items           []event.ReplyItem
	calls           []*openCall
	finish          string
	usage           event.Usage
	// size counts the bytes held, so it changes only when a delta adds something.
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

func (a *assembler) add(d dialect.Delta) {
	a.text.WriteString(d.Text)
	a.reasoning.WriteString(d.Reasoning)
	a.size += len(d.Text) + len(d.Reasoning) + d.Buffered
	a.setExtra(&a.extra, d.Extra)
	for _, item := range d.Items {
		a.items = append(a.items, item)
		a.size += len(item.Reasoning)
	}
	for _, piece := range d.Calls {
		if len(a.calls) <= maxCalls {
			a.addToCall(piece)
		}
	}
	// CutOff and Filtered are final, since they keep a cut-off call from running.
	if d.Finish != "" && d.Finish != a.finish && !Incomplete(a.finish) {
		a.finish = d.Finish
		a.size += len(d.Finish)
	}
	// Counts are totals so far, and may come in separate chunks.
	a.usage.Input = max(a.usage.Input, d.Usage.Input)
	a.usage.Cached = max(a.usage.Cached, d.Usage.Cached)
	a.usage.Output = max(a.usage.Output, d.Usage.Output)
}

func (a *assembler) setExtra(to *json.RawMessage, extra json.RawMessage) {
	if extra != nil && !bytes.Equal(*to, extra) {
		*to = extra
		a.size += len(extra)
	}
}

func (a *assembler) addToCall(d dialect.CallDelta) {
	call := a.continued(d)
	if call != nil && call.announced && call.restartedBy(d) {
		// What looked like a repeat of the name was a second call of the tool.
		call, d.Name = nil, call.name
	}
	if call == nil {
		call = &openCall{index: d.Index}
		a.calls = append(a.calls, call)
	}
	call.announced = d.Name != "" && d.ID == "" && d.Args == ""
	if call.id == "" {
		call.id = d.ID
		a.size += len(d.ID)
	}
	// A name comes in pieces, or whole in every delta.
	if d.Name != call.name {
		call.name += d.Name
		a.size += len(d.Name)
	}
	if call.restartedBy(d) && call.replacedBy(d) {
		a.size -= len(call.args)
		call.args, call.end = nil, objectEnd{}
	}
	call.args = append(call.args, d.Args...)
	a.size += len(d.Args)
	a.setExtra(&call.extra, d.Extra)
}

// continued returns the call that d belongs to, or nil if d opens a new one.
func (a *assembler) continued(d dialect.CallDelta) *openCall {
	inPlace := func(c *openCall) bool { return d.Index == dialect.NoIndex || c.index == d.Index }
	call := a.last(inPlace)
	if d.ID != "" {
		// Some servers give every call one id, and some every piece a new index.
		same := a.last(func(c *openCall) bool { return c.id == d.ID && (inPlace(c) || d.Name == "" && call == nil) })
		if same != nil {
			if d.Name != "" && same.restartedBy(d) && (d.Name != same.name || !same.replacedBy(d)) {
				return nil
			}
			return same
		}
	}
	switch {
	case call == nil:
		return nil
	case d.ID != "" && call.id != "":
		// A new id opens a call, unless it only brings more of unfinished arguments.
		if d.Name != "" || d.Args == "" || call.whole() {
			return nil
		}
	case d.Name != "" && call.name != "":
		// With no ids to go by, a name opens a call where it cannot be a piece or
		// a repeat of the last one's.
		if call.restartedBy(d) || d.Name != call.name && (len(call.args) > 0 || d.Index == dialect.NoIndex) {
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

// objectEnd finds where a growing JSON object ends, in linear time. To validate
// it at every closing brace would be quadratic, as code in arguments has many.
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
func (c *openCall) restartedBy(d dialect.CallDelta) bool {
	return strings.HasPrefix(d.Args, "{") && c.whole()
}

// replacedBy reports whether the arguments were a placeholder for d's, or are
// just what d repeats.
func (c *openCall) replacedBy(d dialect.CallDelta) bool {
	return string(c.args) == "{}" || string(c.args) == d.Args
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
