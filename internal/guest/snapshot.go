package guest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
)

// The bounds of a snapshot, in bytes. Each message is charged for a heading too,
// and the whole leaves a guest room for its own words within 64 KiB.
const (
	maxSnapshot = 62 << 10
	maxMessage  = 16 << 10
	perHeading  = 32
)

func (v *visit) mayReadSession(id string) error {
	switch g := v.guest; {
	case !g.Grants.Sessions:
		return lacks("sessions = true")
	case g.Grants.Rewrite && slices.Contains(g.Manifest.Hooks, abi.PrePrompt):
		return refusal("a guest that can rewrite the user's message cannot read the sessions that it names")
	case !v.isNamed(id):
		return refusal(fmt.Sprintf("the user's latest message does not name %.80q", "@session:"+id))
	}
	return nil
}

// isNamed reads the user's message once in a visit, since a guest may ask in a
// loop, and the host's work is not on the guest's time.
func (v *visit) isNamed(id string) bool {
	if v.named == nil {
		v.named = map[string]bool{}
		for _, name := range abi.SessionsNamed(v.session.State.Query()) {
			v.named[name] = true
		}
	}
	return v.named[id]
}

// snapshot returns the end of what another session's model sees.
func (s *Session) snapshot(ctx context.Context, name string) (abi.SessionSnapshot, error) {
	id, err := s.find(ctx, name)
	if err != nil {
		return abi.SessionSnapshot{}, err
	}
	var other fold.State
	if err := s.Store.Read(ctx, id, func(e event.Event) error { other.Apply(e); return nil }); err != nil {
		return abi.SessionSnapshot{}, err
	}
	entries, messages, room := other.Entries(), []abi.SessionMessage{}, maxSnapshot
	for _, entry := range slices.Backward(entries) {
		message := describe(entry.Data)
		message.Text = shorten(message.Text)
		room -= len(message.Text) + perHeading
		if room < 0 {
			break
		}
		messages = append(messages, message)
	}
	slices.Reverse(messages)
	return abi.SessionSnapshot{ID: id, Messages: messages, Omitted: len(entries) - len(messages)}, nil
}

// find returns the ID that starts with name, or for "last" that of the
// workspace's latest other session. Nothing that it says depends on the sessions
// of another tenant or principal.
func (s *Session) find(ctx context.Context, name string) (string, error) {
	own, filter := s.State.Start(), journal.Filter{Prefix: name}
	if name == "last" {
		filter = journal.Filter{Workspace: own.Workspace}
	}
	found, err := s.Store.Sessions(ctx, filter)
	found = slices.DeleteFunc(found, func(other journal.Session) bool {
		return other.Tenant != own.Tenant || other.Principal != own.Principal || other.ID == s.ID
	})
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", absence("there is no such session")
	case len(found) > 1 && name != "last":
		return "", fmt.Errorf("%d sessions start with %q; more of the ID is needed", len(found), name)
	}
	return found[0].ID, nil
}

func describe(data event.Data) abi.SessionMessage {
	switch m := data.(type) {
	case event.UserMessage:
		return abi.SessionMessage{Role: "user", Text: m.Text}
	case event.AssistantMessage:
		lines := []string{m.Text}
		for _, call := range m.Calls {
			lines = append(lines, "Called "+call.Tool+" "+call.Arguments)
		}
		return abi.SessionMessage{Role: "assistant", Text: strings.TrimSpace(strings.Join(lines, "\n"))}
	case event.ToolResult:
		return abi.SessionMessage{Role: "tool", Text: m.Content}
	case event.ContextMessage:
		return abi.SessionMessage{Role: "context", Text: "From " + m.Source + ":\n" + m.Text}
	}
	return abi.SessionMessage{Role: "context"}
}

// shorten cuts between words, since the hooks have yet to see the text and
// would not know half a secret.
func shorten(text string) string {
	if len(text) <= maxMessage {
		return text
	}
	end := strings.LastIndexAny(text[:maxMessage], " \t\n,;") + 1
	return fmt.Sprintf("%s\n[%d more bytes]", text[:end], len(text)-end)
}
