package surface

import (
	"cmp"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/tokens"
)

// perMessage stands for the tokens that a chat template puts round a message.
const perMessage = 4

// mostBytesPerToken is more than any tokenizer packs into its average token.
const mostBytesPerToken = 10

// gauge holds what is known of the size of requests under one header.
type gauge struct {
	// tokens is the server's count of the header and the first entries, or 0.
	tokens, entries int
	sentBytes       int
	// The header's sizes are found on demand.
	headerTokens, headerBytes int
}

// record takes the server's count of the latest request, unless that is too low
// to be true: some servers count only what they kept of a prompt.
func (g *gauge) record(u event.Usage, entries int) {
	if !u.Estimated && u.Input > 0 && u.Input*mostBytesPerToken >= g.sentBytes {
		g.tokens, g.entries = u.Input, entries
	}
}

// reasoningItemBytes returns the size of a reply's reasoning items. It says nothing of
// their tokens: they are encrypted, and a server may pass over the older ones.
func reasoningItemBytes(message event.Data) (n int) {
	reply, _ := message.(event.AssistantMessage)
	for _, item := range reply.Items {
		n += len(item.Reasoning)
	}
	return n
}

// Window returns how many tokens a request may hold.
func (s *Surface) Window() int { return cmp.Or(s.refused, s.header.Window) }

// Reaches reports whether the next request holds at least so many tokens. Tokens
// never outnumber bytes, so it counts them only once there are enough bytes.
func (s *Surface) Reaches(limit int) bool {
	if s.gauge.headerBytes == 0 {
		s.gauge.headerBytes = len(s.head(s.header))
	}
	most := cmp.Or(s.gauge.tokens, s.gauge.headerBytes)
	for _, entry := range s.entries[s.gauge.entries:] {
		if entry.Tokens == 0 {
			entry.Tokens = byteSize(entry.Data)
		}
		most += entry.Tokens
	}
	return most >= limit && s.estimate() >= limit
}

// estimate adds what is new to the server's count.
func (s *Surface) estimate() int {
	if s.gauge.tokens == 0 {
		return s.Tokens()
	}
	return s.gauge.tokens + s.countFrom(s.gauge.entries)
}

// Tokens counts what the next request holds. It counts each message only once.
func (s *Surface) Tokens() int {
	if s.gauge.headerTokens == 0 {
		s.gauge.headerTokens = tokens.Count(s.head(s.header))
	}
	return s.gauge.headerTokens + s.countFrom(0)
}

func (s *Surface) countFrom(first int) (sum int) {
	for i := first; i < len(s.entries); i++ {
		if s.entries[i].Tokens == 0 {
			s.entries[i].Tokens = Count(s.entries[i].Data)
		}
		sum += s.entries[i].Tokens
	}
	return sum
}

// Measure is a copy of the surface, with sizes in tokens.
type Measure struct {
	Generation, Window int
	// Size is the best estimate of the next request. Reported says that it rests
	// on the server's count of an earlier one.
	Size     int
	Reported bool
	// Counted is Bridle's own count: the sum of Header and the entries' Tokens.
	Counted, Header int
	// Added counts the entries that came after the server's count.
	Added   int
	Entries []Entry
}

// Measure counts every part of the surface.
func (s *Surface) Measure() Measure {
	counted := s.Tokens()
	return Measure{
		Generation: s.generation, Window: s.Window(), Size: s.estimate(), Reported: s.gauge.tokens > 0,
		Counted: counted, Header: s.gauge.headerTokens, Added: s.countFrom(s.gauge.entries), Entries: slices.Clone(s.entries),
	}
}

// Count counts the tokens of one message.
func Count(message event.Data) int { return size(message, tokens.Count) }

func byteSize(message event.Data) int {
	return size(message, func(text string) int { return len(text) })
}

func size(message event.Data, of func(string) int) int {
	n := perMessage
	switch m := message.(type) {
	case event.UserMessage:
		n += of(m.Text)
	case event.ContextMessage:
		n += of(frame(event.ContextMessage{Source: m.Source, ID: m.ID})) + of(m.Text)
	case event.ToolResult:
		n += of(m.Content)
	case event.AssistantMessage:
		n += of(m.Text) + of(m.Reasoning)
		for _, call := range m.Calls {
			n += perMessage + of(call.Tool) + of(call.Arguments)
		}
	}
	return n
}
