package fold

import (
	"cmp"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/text/tokens"
)

// Entries returns the messages that the model sees.
func (s *State) Entries() []surface.Entry {
	return locked(s, func() []surface.Entry { return slices.Clone(s.surface.Entries()) })
}

// Latest returns the model's latest reply and the messages that follow it.
func (s *State) Latest() []surface.Entry {
	return locked(s, func() []surface.Entry { return slices.Clone(s.surface.Latest()) })
}

// Generation grows whenever messages on the surface are replaced.
func (s *State) Generation() int { return locked(s, s.surface.Generation) }

// Window returns how many tokens a request may hold.
func (s *State) Window() int { return locked(s, s.surface.Window) }

// Tokens counts what the next request holds, with no help from the server.
func (s *State) Tokens() int { return locked(s, s.surface.Tokens) }

// Reaches reports whether the next request holds at least so many tokens.
func (s *State) Reaches(tokens int) bool {
	return locked(s, func() bool { return s.surface.Reaches(tokens) })
}

// Measure returns the surface with the size of each part.
func (s *State) Measure() surface.Measure { return locked(s, s.surface.Measure) }

// Request returns the next request.
func (s *State) Request() (surface.Request, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.surface.Request()
}

// SummaryRequest returns a request for a summary.
func (s *State) SummaryRequest(ask event.SummaryRequest) (surface.Request, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.surface.SummaryRequest(ask)
}

// Reading says how much of a request the server read, going by the usage that it
// reported. If the request was for a summary, ask describes it.
func (s *State) Reading(u event.Usage, ask *event.SummaryRequest) surface.Reading {
	return locked(s, func() surface.Reading { return s.surface.Reading(u, ask) })
}

// Share is what one source takes of the window, by Bridle's own count.
type Share struct {
	Source string `json:"source"`
	Tokens int    `json:"tokens"`
	// Items counts messages, sections or tools, and Shortened the results among
	// them that were spilled or pruned.
	Items     int `json:"items"`
	Shortened int `json:"shortened,omitempty"`
}

// Shares returns what fills the window, the largest first.
func (s *State) Shares() []Share {
	m, header := s.Measure(), s.Header()
	system := 0
	for _, section := range header.Sections {
		system += tokens.Count(section.Text)
	}
	shares := []Share{
		{Source: "system text", Tokens: system, Items: len(header.Sections)},
		{Source: "tools", Tokens: m.Header - system, Items: len(header.Tools)},
	}
	for _, entry := range m.Entries {
		name := sourceOf(entry)
		i := slices.IndexFunc(shares, func(s Share) bool { return s.Source == name })
		if i < 0 {
			i = len(shares)
			shares = append(shares, Share{Source: name})
		}
		shares[i].Tokens += entry.Tokens
		shares[i].Items++
		if entry.Cause == event.Spilled || entry.Cause == event.Pruned {
			shares[i].Shortened++
		}
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return cmp.Compare(b.Tokens, a.Tokens) })
	return shares
}

func sourceOf(entry surface.Entry) string {
	switch m := entry.Data.(type) {
	case event.UserMessage:
		return "user"
	case event.ToolResult:
		return "results of " + m.Tool
	case event.ContextMessage:
		if entry.Cause == event.Compacted {
			return "summary"
		}
		return "context from " + m.Source
	}
	return "assistant"
}
