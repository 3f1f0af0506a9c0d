// Package surface folds a journal into what the model sees. It is the only
// maker of requests, so whatever is sent can be rebuilt from the journal.
package surface

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
)

// Surface is the model's view of one session. The zero value is empty.
type Surface struct {
	// NewEncoder writes the requests. Without it, the surface makes none.
	NewEncoder NewEncoder

	header  event.RequestHeader
	entries []Entry
	replies int
	// textCalls says that the latest reply's calls came as text.
	textCalls bool
	// generation counts the replaces that have taken effect.
	generation int
	// refused is the size of a request that the server found too long, or 0.
	refused int
	// refusedByCut says that the server cut a request down to that size.
	refusedByCut bool
	// longest is the most tokens that the server has read of one request.
	longest int
	gauge   gauge
	// reasoningBytes is the sum of the entries' [reasoningItemBytes].
	reasoningBytes int
	// draft holds the latest request. It is nil when the next must be encoded afresh.
	draft *draft
	past  past
}

// Entry is one message on the surface.
type Entry struct {
	// Seq is the number of the event that put it there.
	Seq  int64
	Data event.Data
	// Cause is set if Data is not what that event said, but stands in for it.
	Cause event.Cause
	// Tokens is the message's size. Only [Surface.Measure] is sure to fill it in.
	Tokens int
	// origin is where an assistant message came from.
	origin origin
	// textCall marks a reply whose calls came as text, and their results.
	textCall bool
}

type origin struct{ endpoint, api, model string }

// Apply folds in the journal's next event.
func (s *Surface) Apply(e event.Event) {
	s.applyPast(e)
	switch data := e.Data.(type) {
	case event.RequestHeader:
		if data.Model != s.header.Model || data.Endpoint != s.header.Endpoint || data.Window != s.header.Window {
			s.refused, s.refusedByCut, s.longest = 0, false, 0
		}
		s.header, s.draft, s.gauge = data, nil, gauge{}
	case event.RequestStart:
		s.gauge.sentBytes = data.Bytes - s.reasoningBytes
	case event.SurfaceWindow:
		s.refused, s.refusedByCut = data.Tokens, data.Cut
	case event.SurfaceReplace:
		s.replace(e.Seq, data)
	case event.UserMessage, event.ContextMessage:
		s.entries = append(s.entries, Entry{Seq: e.Seq, Data: data})
	case event.AssistantMessage:
		s.replies++
		s.gauge.record(data.Usage, len(s.entries))
		s.textCalls = data.CallText != ""
		if !data.Usage.Estimated {
			s.longest = max(s.longest, data.Usage.Input)
		}
		from := origin{s.header.Endpoint, s.header.API, s.header.Model}
		s.entries = append(s.entries, Entry{Seq: e.Seq, Data: data, origin: from, textCall: s.textCalls})
		s.reasoningBytes += reasoningItemBytes(data)
	case event.ToolResult:
		if data.Caller == "" {
			s.entries = append(s.entries, Entry{Seq: e.Seq, Data: data, textCall: s.textCalls})
		}
	}
}

// Header returns the latest header.
func (s *Surface) Header() event.RequestHeader { return s.header }

// Entries returns the messages in order. The caller must not change them.
func (s *Surface) Entries() []Entry { return s.entries }

// Latest returns the model's latest reply and the messages that follow it, or
// all messages if none is a reply. The caller must not change them.
func (s *Surface) Latest() []Entry {
	for i, entry := range slices.Backward(s.entries) {
		if _, ok := entry.Data.(event.AssistantMessage); ok {
			return s.entries[i:]
		}
	}
	return s.entries
}

// Request returns the request that the surface now amounts to.
func (s *Surface) Request() (Request, error) {
	if s.draft == nil {
		d, err := s.newDraft(s.header)
		if err != nil {
			return Request{}, err
		}
		s.draft = d
	}
	return s.draft.request(s.entries, s.replies, false)
}

// Request is the body of one request to the model. It never changes.
type Request struct {
	api     string
	model   string
	body    []byte
	tail    string
	digest  string
	replies int
	summary bool
}

// API returns the API that the body is written for, as a header names it.
func (r Request) API() string { return r.api }

// Model returns the name of the model that is asked.
func (r Request) Model() string { return r.model }

// Body returns a new reader of the whole body.
func (r Request) Body() io.Reader {
	// The wrapper hides WriteTo, which would take 32 KiB for each request.
	return struct{ io.Reader }{io.MultiReader(bytes.NewReader(r.body), strings.NewReader(r.tail))}
}

// Len returns the body's length in bytes.
func (r Request) Len() int { return len(r.body) + len(r.tail) }

// Digest returns the body's SHA-256, in hex.
func (r Request) Digest() string { return r.digest }

// Replies returns how many replies the model has given in the session.
func (r Request) Replies() int { return r.replies }

// AsksForSummary reports whether the request is for a summary, which does not
// count as a reply.
func (r Request) AsksForSummary() bool { return r.summary }

// Generation returns how many replaces have taken effect.
func (s *Surface) Generation() int { return s.generation }

// Summary returns the message in which the model reads a summary.
func Summary(text string) event.ContextMessage {
	return event.ContextMessage{Source: "bridle", ID: "summary", Text: text}
}

// replace applies r, unless the surface has changed since r was planned.
func (s *Surface) replace(seq int64, r event.SurfaceReplace) {
	at := s.locate(r.Hides)
	if r.Generation != s.generation || len(at) == 0 || r.Cause != event.Compacted && len(r.Contents) != len(at) {
		return
	}
	s.generation++
	s.unshare(at[0])
	// The draft and the server's count stay valid if only later entries change.
	if s.draft != nil && at[0] < s.draft.encoded {
		s.draft = nil
	}
	if at[0] < s.gauge.entries {
		s.gauge.tokens, s.gauge.entries = 0, 0
	}
	if r.Cause == event.Compacted {
		for _, i := range at {
			s.reasoningBytes -= reasoningItemBytes(s.entries[i].Data)
			s.entries[i] = Entry{}
		}
		s.entries[at[len(at)-1]] = Entry{Seq: seq, Data: Summary(r.Summary), Cause: r.Cause}
		s.entries = slices.DeleteFunc(s.entries, func(e Entry) bool { return e.Data == nil })
		return
	}
	for n, i := range at {
		if result, ok := s.entries[i].Data.(event.ToolResult); ok {
			result.Content = r.Contents[n]
			s.entries[i] = Entry{Seq: s.entries[i].Seq, Data: result, Cause: r.Cause, textCall: s.entries[i].textCall}
		}
	}
}

// locate returns the indexes of the entries with the given numbers, or nil
// unless all are there and in that order. It looks from the end, where spills are.
func (s *Surface) locate(seqs []int64) []int {
	at, left := make([]int, len(seqs)), len(seqs)
	for i := len(s.entries) - 1; i >= 0 && left > 0; i-- {
		if s.entries[i].Seq == seqs[left-1] {
			left--
			at[left] = i
		}
	}
	if left > 0 {
		return nil
	}
	return at
}
