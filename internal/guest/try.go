package guest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/text/suggest"
	"github.com/bridle/bridle/sandbox"
)

// Message is a message for a guest, as its author wrote it.
type Message struct {
	kind  string
	event abi.Event
	tool  string
	wire  []byte
}

// ParseMessage reads a message whose keys are in any order.
func ParseMessage(text string) (m Message, err error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &fields) != nil {
		return m, errors.New("the message is not a JSON object")
	}
	field := func(name string) (value string) {
		_ = json.Unmarshal(fields[name], &value) // what is no string counts as missing
		return value
	}
	m = Message{kind: field("kind"), event: abi.Event(field("event")), tool: field("name")}
	if !slices.Contains([]string{"hook", "context", "tool"}, m.kind) {
		return m, errors.New(`the message needs a "kind", which is hook, context or tool`)
	}
	delete(fields, "kind")
	if len(fields) == 0 {
		m.wire = fmt.Appendf(nil, `{"kind":%q}`, m.kind)
		return m, nil
	}
	m.wire, err = encode(m.kind, fields)
	return m, err
}

// Takes says why no session would send the guest this message, if none would.
func (g *Guest) Takes(m Message) error {
	var offered []string
	asked, what := m.tool, "tool"
	switch m.kind {
	case "context":
		if !g.Manifest.Context {
			return fmt.Errorf("guest %q is no context provider", g.Name)
		}
		return nil
	case "hook":
		asked, what = string(m.event), "hook for the event"
		for _, e := range g.Manifest.Hooks {
			offered = append(offered, string(e))
		}
	default:
		for _, tool := range g.Manifest.Tools {
			offered = append(offered, tool.Name)
		}
	}
	if !slices.Contains(offered, asked) {
		return fmt.Errorf("guest %q has no %s %q%s; it has %q", g.Name, what, asked, suggest.Hint(asked, offered), offered)
	}
	return nil
}

// Stub takes the place of a session, and of the guest's grants.
type Stub struct {
	Answer func(abi.Request) abi.Response
	Log    func(line string)
}

// Try sends a Wasm guest one message. It returns the reply as it came, if one
// did, and an error if a session would count the call as failed.
func (g *Guest) Try(ctx context.Context, m Message, stub Stub) ([]byte, error) {
	v := &visit{guest: g, hook: m.kind == "hook", stub: stub.Answer, log: log{show: stub.Log}}
	reply, err := v.run(ctx, func(ctx context.Context, host sandbox.Host) ([]byte, error) {
		return g.code.wasm.Call(ctx, m.wire, host)
	})
	switch {
	case err != nil:
	case m.kind == "context":
		_, err = decodeItems(reply)
	case m.kind == "tool":
		_, err = decodeResult(reply)
	default:
		replay := hook.Hook{Rewrite: true, Call: func(context.Context, abi.Hook) (abi.Decision, []event.GuestState, error) {
			decision, err := decodeDecision(reply)
			return decision, nil, err
		}}
		if found := replay.Consult(ctx, abi.Hook{Event: m.event}).Finding; found != nil && found.Failed {
			err = errors.New(found.Reason)
		}
	}
	return reply, err
}
