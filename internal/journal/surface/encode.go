package surface

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"slices"
	"sort"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/text/clip"
)

// Encoding is the version of the rules that turn events into a request: this file
// and each API's [Encoder]. Journals hold digests of their output, so no
// byte of it may change within a version.
const Encoding = 1

// TextCallEncoding is [Encoding] for a model that writes its calls as text. Its
// template may show no structured call, so such calls go back as they were written,
// and their results go as the user's messages.
const TextCallEncoding = 2

// Encoder writes one request's body for one API. It gets each message once, in order.
// No result is empty, a reply has text or calls, and every call has a name and
// arguments that are a JSON object.
type Encoder interface {
	User(event.UserMessage)
	Result(event.ToolResult)
	// Reply gets reasoning only if it came from the same endpoint, through the same API.
	Reply(m event.AssistantMessage, sameModel bool)
	// Bytes returns the body so far. Requests share it, so it may only be appended to.
	Bytes() []byte
	// Tail returns what would end the body here. More messages may still follow.
	Tail(forbidCalls bool) string
}

// NewEncoder begins a body with a header. It refuses an API or an encoding that it does not know.
type NewEncoder func(event.RequestHeader) (Encoder, error)

// draft is a body that can grow, with its running digest. So a step costs only what it adds.
type draft struct {
	header  event.RequestHeader
	encoder Encoder
	sum     hash.Hash
	// encoded counts the entries written, and hashed the bytes in sum.
	encoded, hashed int
}

func (s *Surface) newDraft(h event.RequestHeader) (*draft, error) {
	if s.NewEncoder == nil {
		return nil, errors.New("a surface without an encoder makes no requests")
	}
	encoder, err := s.NewEncoder(h)
	if err != nil {
		return nil, err
	}
	return &draft{header: h, encoder: encoder, sum: sha256.New()}, nil
}

// head returns a request up to its first message, to be measured. A header that
// cannot be encoded is never sent, and is measured as the journal has it.
func (s *Surface) head(h event.RequestHeader) string {
	if d, err := s.newDraft(h); err == nil {
		return string(d.encoder.Bytes())
	}
	stored, _ := json.Marshal(h) // It came out of JSON.
	return string(stored)
}

// request encodes the entries that are new to the draft, and returns the whole.
func (d *draft) request(entries []Entry, replies int, summary bool) (Request, error) {
	for _, entry := range entries[d.encoded:] {
		d.write(entry)
	}
	body, tail := d.encoder.Bytes(), d.encoder.Tail(summary && len(d.header.Tools) > 0)
	d.sum.Write(body[d.hashed:])
	d.encoded, d.hashed = len(entries), len(body)
	whole, err := d.sum.(hash.Cloner).Clone()
	if err != nil {
		return Request{}, err
	}
	whole.Write([]byte(tail))
	digest := hex.EncodeToString(whole.Sum(nil))
	return Request{api: d.header.API, model: d.header.Model, body: body, tail: tail, digest: digest, replies: replies, summary: summary}, nil
}

func (d *draft) write(entry Entry) {
	asText := entry.textCall && d.header.Encoding == TextCallEncoding
	switch m := entry.Data.(type) {
	case event.UserMessage:
		d.encoder.User(m)
	case event.ContextMessage:
		d.encoder.User(event.UserMessage{Text: frame(m)})
	case event.ToolResult:
		m.Content = cmp.Or(m.Content, "(no output)") // Some servers refuse an empty message.
		if asText {
			// These are the tags that the templates of Hermes and Qwen give a result.
			d.encoder.User(event.UserMessage{Text: "<tool_response>\n" + m.Content + "\n</tool_response>"})
		} else {
			d.encoder.Result(m)
		}
	case event.AssistantMessage:
		if asText {
			m.Text, m.Calls = m.Text+m.CallText, nil
		}
		from := entry.origin
		d.encoder.Reply(sendable(m, from.endpoint == d.header.Endpoint && from.api == d.header.API), from.model == d.header.Model)
	}
}

// sendable mends what servers refuse in a past reply, and keeps its reasoning from
// any server but the one that gave it.
func sendable(m event.AssistantMessage, sameServer bool) event.AssistantMessage {
	if !sameServer {
		m.Reasoning, m.Extra, m.Items = "", nil, nil
	}
	if len(m.Calls) == 0 {
		m.Text = cmp.Or(m.Text, "(no reply)")
	}
	m.Calls = slices.Clone(m.Calls)
	for i, call := range m.Calls {
		m.Calls[i].Tool = cmp.Or(call.Tool, "unnamed")
		if !strings.HasPrefix(strings.TrimSpace(call.Arguments), "{") || !json.Valid([]byte(call.Arguments)) {
			m.Calls[i].Arguments = "{}"
		}
		if !sameServer {
			m.Calls[i].Extra = nil
		}
	}
	return m
}

var (
	// angled matches the frame's own tag, and the tokens with which chat templates
	// begin and end a message. Some servers honour those in a message's text.
	angled = lazy.Regexp(`<((?i:[\s/]*context\b)|[|｜][\w▁]+[|｜]?>|\w+\|>|(?:start|end)_of_turn>)`)
	// bracketed matches the same tokens of Mistral's templates.
	bracketed = lazy.Regexp(`\[(/?(?:INST|SYSTEM_PROMPT|TOOL_RESULTS|TOOL_CALLS|AVAILABLE_TOOLS)\])`)
	attribute = strings.NewReplacer("&", "&amp;", `"`, "&quot;", "<", "&lt;", ">", "&gt;", "\n", " ", "\r", " ")
)

// frame wraps context in a tag. It escapes whatever in the text could close or imitate
// that tag, or end the message. Results are not escaped: the model must see a
// file's bytes to edit it.
func frame(m event.ContextMessage) string {
	open := `<context source="` + attribute.Replace(m.Source) + `"`
	if m.ID != "" {
		open += ` id="` + attribute.Replace(m.ID) + `"`
	}
	return bracketed().ReplaceAllString(open+">\n"+angled().ReplaceAllString(m.Text, "&lt;$1"), "&#91;$1") + "\n</context>"
}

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
