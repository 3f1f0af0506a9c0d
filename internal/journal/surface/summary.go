package surface

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/clip"
)

// What this file writes is part of the [Encoding].

// SummaryRequest returns a request for a summary of the oldest messages. Unless
// it holds them as a transcript, it starts like the requests before it, so that
// the server's cache serves it.
func (s *Surface) SummaryRequest(ask event.SummaryRequest) (Request, error) {
	if ask.Messages < 0 || ask.Messages > len(s.entries) {
		return Request{}, fmt.Errorf("a summary of %d messages was asked for, and there are %d", ask.Messages, len(s.entries))
	}
	header, entries := s.summaryParts(ask)
	d, err := s.newDraft(header)
	if err != nil {
		return Request{}, err
	}
	return d.request(entries, s.replies, true)
}

// summaryParts returns what a request for a summary holds.
func (s *Surface) summaryParts(ask event.SummaryRequest) (event.RequestHeader, []Entry) {
	header, entries, prompt := s.header, s.entries[:ask.Messages], ask.Prompt
	if ask.TranscriptBytes > 0 {
		prompt = frame(event.ContextMessage{Source: "transcript", Text: Transcript(entries, ask.TranscriptBytes)}) + "\n\n" + prompt
		header.Sections, header.Tools, entries = nil, nil, nil
	}
	return header, append(slices.Clip(entries), Entry{Data: event.UserMessage{Text: prompt}})
}

// Transcript writes messages as a text of at most limit bytes. The longest lose
// their middles; if that is not enough, the oldest are left out. Earlier
// summaries come first, and may take up to half of the limit.
func Transcript(entries []Entry, limit int) string {
	const shortest = 160
	var summaries, parts []string
	for _, entry := range entries {
		if entry.Cause == event.Compacted {
			summaries = append(summaries, describe(entry))
		} else {
			parts = append(parts, describe(entry))
		}
	}
	earlier := cutMiddle(strings.Join(summaries, ""), limit/2)
	limit -= len(earlier)
	length := func(longest int) (sum int) {
		for _, part := range parts {
			sum += min(len(part), longest)
		}
		return sum
	}
	for over := length(shortest) - limit; over > 0 && len(parts) > 1; parts = parts[1:] {
		over -= min(len(parts[0]), shortest)
	}
	longest := sort.Search(limit, func(n int) bool { return length(n+1) > limit })
	for i, part := range parts {
		parts[i] = cutMiddle(part, longest)
	}
	return earlier + strings.Join(parts, "")
}

func describe(entry Entry) string {
	switch m := entry.Data.(type) {
	case event.UserMessage:
		return "[user]\n" + indent(m.Text)
	case event.ContextMessage:
		return "[context " + attribute.Replace(strings.TrimSpace(m.Source+" "+m.ID)) + "]\n" + indent(m.Text)
	case event.ToolResult:
		return fmt.Sprintf("[result %d of %s]\n%s", entry.Seq, attribute.Replace(m.Tool), indent(m.Content))
	case event.AssistantMessage:
		lines := []string{m.Text}
		for _, call := range m.Calls {
			lines = append(lines, "calls "+call.Tool+" "+call.Arguments)
		}
		return "[assistant]\n" + indent(strings.Join(lines, "\n"))
	}
	return ""
}

// indent keeps a message's text from posing as another message.
func indent(text string) string {
	return " " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n ") + "\n"
}

// cutMiddle takes the middle out of a text that is longer than limit.
func cutMiddle(text string, limit int) string {
	const gap = " […] "
	room := limit - len(gap)
	switch {
	case len(text) <= limit:
		return text
	case room <= 0:
		return ""
	}
	return clip.Head(text, room-room/4) + gap + clip.Tail(text, room/4)
}
