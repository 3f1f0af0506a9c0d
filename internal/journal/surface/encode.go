package surface

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
)

// Encoding is the version of the rules that turn events into a request: this file,
// summary.go and each API's [Encoder]. Journals hold digests of their output, so no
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
