package fold

import (
	"cmp"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/text/tokens"
)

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
