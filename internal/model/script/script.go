// Package script is a model whose replies were written beforehand, in a TOML file.
// docs/reference/models.md describes the format.
package script

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// Script keeps no state: the request says which reply is due, so a session can be resumed.
type Script struct {
	file *tomlfile.File
	doc  scriptFile
}

type scriptFile struct {
	Version int `toml:"version"`
	// Summary answers every request for one, and uses up no reply.
	Summary string        `toml:"summary"`
	Replies []scriptReply `toml:"reply"`
}

type scriptReply struct {
	Text   string   `toml:"text"`
	Expect []string `toml:"expect"`
	Reject []string `toml:"reject"`
	Calls  []struct {
		Tool string          `toml:"tool"`
		Args json.RawMessage `toml:"args"`
	} `toml:"call"`
}

// Parse reads a script. Name is the file's name in errors.
func Parse(name string, data []byte) (*Script, error) {
	var doc scriptFile
	file, err := tomlfile.DecodeVersioned(name, data, 1, &doc)
	switch {
	case err != nil:
		return nil, err
	case len(doc.Replies) == 0:
		return nil, file.Errorf(`the script has no replies; add a [[reply]] table with text = "…"`)
	}
	for i, reply := range doc.Replies {
		if err := reply.validate(file.Key("reply").Index(i)); err != nil {
			return nil, err
		}
	}
	return &Script{file, doc}, nil
}

func (r scriptReply) validate(at tomlfile.Place) error {
	if !at.Key("text").Exists() && len(r.Calls) == 0 {
		return at.Errorf("this reply says nothing; give it text or a [[reply.call]]")
	}
	for i, call := range r.Calls {
		if call.Tool == "" {
			return at.Key("call").Index(i).Errorf(`this call names no tool; add one, such as tool = "read"`)
		}
	}
	const empty = "every request contains the empty string; take it out"
	if i := slices.Index(r.Expect, ""); i >= 0 {
		return at.Key("expect").Index(i).Errorf(empty)
	}
	if i := slices.Index(r.Reject, ""); i >= 0 {
		return at.Key("reject").Index(i).Errorf(empty)
	}
	return nil
}

// Reply answers a request.
func (s *Script) Reply(req surface.Request) (event.AssistantMessage, error) {
	if req.AsksForSummary() {
		if s.doc.Summary == "" {
			return event.AssistantMessage{}, s.file.Errorf(`the script has no summary; add summary = "…" before its first [[reply]]`)
		}
		return event.AssistantMessage{Text: s.doc.Summary, FinishReason: "stop", Scripted: true}, nil
	}
	n, places := req.Replies(), s.file.Key("reply")
	if n >= len(s.doc.Replies) {
		return event.AssistantMessage{}, places.Index(len(s.doc.Replies)-1).Errorf(
			"the script ends here, but the session needs reply %d; add a [[reply]], or start a new session", n+1)
	}
	reply := s.doc.Replies[n]
	if err := reply.check(req, places.Index(n)); err != nil {
		return event.AssistantMessage{}, err
	}

	message := event.AssistantMessage{Text: reply.Text, FinishReason: "stop", Scripted: true}
	for _, call := range reply.Calls {
		message.Calls = append(message.Calls, event.Call{Tool: call.Tool, Arguments: cmp.Or(string(call.Args), "{}")})
		message.FinishReason = "tool_calls"
	}
	return message, nil
}

// check fails if the request lacks what the reply expects, or has what it rejects.
func (r scriptReply) check(req surface.Request, at tomlfile.Place) error {
	if len(r.Expect)+len(r.Reject) == 0 {
		return nil
	}
	body, _ := io.ReadAll(req.Body()) // It is in memory.
	for i, text := range r.Reject {
		if holds(string(body), text) {
			// The text is often a secret, and this error is journaled.
			return at.Key("reject").Index(i).Errorf("the request contains string %d of reject; `bridle log last` shows what the model was sent", i+1)
		}
	}
	for i, text := range r.Expect {
		if !holds(string(body), text) {
			return at.Key("expect").Index(i).Errorf("the request does not contain %q; `bridle log last` shows what the model was sent", text)
		}
	}
	return nil
}

// holds reports whether doc contains text, as written or inside any JSON string
// in it. Such a string may be JSON in turn, as a call's arguments are.
func holds(doc, text string) bool {
	if strings.Contains(doc, text) {
		return true
	}
	if !strings.Contains(doc, `\`) {
		return false
	}
	tokens := json.NewDecoder(strings.NewReader(doc))
	tokens.UseNumber()
	for {
		token, err := tokens.Token()
		if err != nil {
			return false
		}
		if inner, ok := token.(string); ok && holds(inner, text) {
			return true
		}
	}
}
