package surface

import (
	"strings"
	"unicode/utf8"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/tokens"
)

// Some servers cut a prompt that is too long, answer from the rest, and say nothing.
// All that shows it is their count of its tokens. But an honest count can be well
// below Bridle's too: tokenizers differ, templates write tools in shorter ways, and
// they drop old reasoning. So this file compares it with a count that errs low.

// Reading is how much of a request a server read. The zero value says all of it.
type Reading struct {
	// Short says that the server counted clearly less than it was sent.
	Short bool
	// Window is set if that is because it cut the prompt. It is what the server keeps.
	Window int
}

const (
	// smallestWindow is where counts begin to mean a cut. A server that reports
	// less is more likely to count only what its cache lacked, or not to count.
	smallestWindow = 1024
	// usualWindow is the smallest that servers have by default.
	usualWindow = 2048
	// margin is how far from its window a server's count of a cut prompt may be.
	margin = 8
)

// Reading judges the server's count of the request just sent. If that was for a summary, ask describes it.
func (s *Surface) Reading(u event.Usage, ask *event.SummaryRequest) Reading {
	read := u.Input
	if read <= 0 || u.Cached >= read { // The server counts nothing, or only what its cache lacked.
		return Reading{}
	}
	if read >= s.refused-margin && read <= s.refused+margin && s.refusedByCut {
		return Reading{Short: true, Window: s.refused}
	}
	// Counting is slow, so it is done only if the server's count is suspect: near a multiple
	// of 1,024 as windows are, no longer growing, or under a fifth of the bytes sent.
	round := read+margin >= smallestWindow && (read+margin)%smallestWindow <= 2*margin
	stalled := ask == nil && s.stalled(read)
	if !round && !stalled && s.gauge.sentBytes < 5*read {
		return Reading{}
	}

	header, entries := s.header, s.entries
	if ask == nil {
		s.countFrom(0)
	} else {
		header, entries = s.summaryParts(*ask)
	}
	head := s.head(header)
	headTokens, rest := tokens.Count(head)*weight(head)/len(head), leastTokens(entries)
	least := headTokens/2 + rest
	if stalled && strings.HasPrefix(header.Endpoint, "http:") {
		// A server on plain HTTP is taken to be local, and so to use one template throughout.
		// A hosted gateway may send each request to another provider.
		least = headTokens + rest
	}
	window := max(read, s.longest)
	switch {
	case round && (stalled || read < least*9/10):
		return Reading{Short: true, Window: read}
	case stalled && read < least && window >= usualWindow:
		return Reading{Short: true, Window: window}
	case least < read+read/2+smallestWindow:
		return Reading{}
	case read < smallestWindow:
		return Reading{Short: true}
	}
	return Reading{Short: true, Window: window}
}

// stalled reports whether the server's count has failed to grow with the messages
// that were added since its last.
func (s *Surface) stalled(read int) bool {
	const noise = 50
	if s.gauge.tokens == 0 {
		return false
	}
	expected := s.gauge.tokens - noise
	for _, entry := range s.entries[s.gauge.entries:] {
		expected += size(withoutReasoning(entry.Data), func(text string) int { return weight(text) / mostBytesPerToken })
	}
	if read >= expected {
		return false
	}
	for _, entry := range s.entries[:s.gauge.entries] {
		reply, _ := entry.Data.(event.AssistantMessage)
		if reply.Reasoning != "" || len(reply.Items) > 0 || reply.Extra != nil || len(reply.Calls) > 0 && reply.Calls[0].Extra != nil {
			expected -= reply.Usage.Output // The server may have dropped its reasoning since.
		}
	}
	return read < expected
}

// leastTokens counts messages as the most sparing tokenizer might.
func leastTokens(entries []Entry) (least int) {
	for _, entry := range entries {
		if entry.Tokens == 0 {
			entry.Tokens = Count(entry.Data)
		}
		least += int(int64(entry.Tokens) * int64(size(withoutReasoning(entry.Data), weight)) / int64(byteSize(entry.Data)))
	}
	return least
}

func withoutReasoning(message event.Data) event.Data {
	if reply, ok := message.(event.AssistantMessage); ok {
		reply.Reasoning = ""
		return reply
	}
	return message
}

// weight is a text's length, in which a byte outside ASCII counts for an eighth.
// Tokenizers agree on English and code, and differ severalfold on other scripts.
func weight(text string) int {
	ascii := 0
	for i := range len(text) {
		if text[i] < utf8.RuneSelf {
			ascii++
		}
	}
	return ascii + (len(text)-ascii)/8
}
