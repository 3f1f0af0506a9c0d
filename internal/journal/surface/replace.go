package surface

import (
	"slices"

	"github.com/bridle/bridle/host/event"
)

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
