package textcall

import (
	"slices"
	"strings"
)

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

// Stream passes a reply's text on as it arrives, except what may turn out to be
// reasoning or a call. The zero value is ready for one reply.
type Stream struct {
	phase phase
	// held has arrived, and is neither passed on nor dropped.
	held string
	// passed counts the bytes passed on.
	passed int
}

type phase int

const (
	starting phase = iota
	thinking
	thought
	speaking
	calling
)

// Next returns the text that can be shown, now that delta has come.
func (s *Stream) Next(delta string) string {
	if s.phase == calling {
		return ""
	}
	s.held += delta
	s.dropReasoning()
	if s.phase != speaking {
		return ""
	}
	end := len(s.held)
	for i := range len(s.held) {
		rest := s.held[i:]
		if hasOpener(rest) {
			s.phase = calling
		}
		if s.phase == calling || strings.HasPrefix(openCall, rest) || strings.HasPrefix(openFunction, rest) {
			end = i
			break
		}
	}
	shown := s.held[:end]
	s.held = s.held[end:]
	s.passed += end
	return shown
}

// dropReasoning takes the stream through the phases that come before speaking.
func (s *Stream) dropReasoning() {
	if s.phase == starting {
		switch start := trimStart(s.held); {
		case strings.HasPrefix(start, openThink):
			s.phase = thinking
		case !strings.HasPrefix(openThink, start):
			s.beginAnswer()
		}
	}
	if s.phase == thinking {
		_, rest, closed := strings.Cut(s.held, closeThink)
		if !closed {
			s.held = s.held[max(len(s.held)-len(closeThink), 0):]
			return
		}
		s.held, s.phase = rest, thought
	}
	if s.phase == thought {
		s.held = trimStart(s.held)
		if s.held != "" {
			s.beginAnswer()
		}
	}
}

// beginAnswer holds all of an answer that may be a call in bare JSON, or that has a
// lead mark. It waits while the start of such a mark is all that has come.
func (s *Stream) beginAnswer() {
	start := trimStart(s.held)
	_, marked := cutLeadMark(start)
	switch {
	case marked || strings.HasPrefix(start, "{"):
		s.phase = calling
	case !slices.ContainsFunc(leadMarks, func(mark string) bool { return strings.HasPrefix(mark, start) }):
		s.phase = speaking
	}
}

// Rest returns what is yet to be shown of the reply's final text.
func (s *Stream) Rest(text string) string { return text[min(s.passed, len(text)):] }
