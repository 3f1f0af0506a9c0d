package hook

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
)

// Content is something for the model, or another caller, to read.
type Content struct {
	Source surface.Source
	// ID names a piece of context, which replaces an earlier one with the same
	// source and ID. It meets no hook: screen an ID that somebody else chose.
	ID   string
	Text string
	// Blobs follow the text, which should describe them. Hooks see only the text,
	// so the blobs are withheld if it is blocked or changed. Only a tool has any.
	Blobs []event.Blob
	// Call is set if, and only if, the source is a tool.
	Call *Call
	// Earlier events are journaled just before the content, unless it is withheld.
	Earlier []event.Data
}

// Call is the call whose result some content is.
type Call struct {
	// Event describes the call to hooks.
	Event abi.Hook
	// Result returns the event that closes the call. A call needs one even if the
	// hooks withhold its content, or are cut short by err.
	Result func(out Outcome, err error) event.ToolResult
}

// Admit takes content through the hooks and into the journal, whose fold puts it
// on the model's surface. A prompt becomes a user/message, a result a tool/result,
// and all else a context/message. Nothing of withheld content is journaled.
func (c *Chain) Admit(ctx context.Context, content Content) (Outcome, error) {
	out, err := c.screen(ctx, content)
	if err == nil && out.Block == nil && out.Text == content.Text {
		out.Blobs = content.Blobs
	}
	var message event.Data
	switch kind := content.Source.Kind; {
	case kind == surface.FromTool && content.Call != nil:
		message = content.Call.Result(out, err)
	case err != nil || out.Block != nil:
		return out, err
	case len(content.Blobs) > 0:
		return Outcome{}, fmt.Errorf("content from a source of kind %q can only be text", kind)
	case kind == surface.FromPerson || kind == surface.FromParent:
		message = event.UserMessage{Text: out.Text}
	default:
		message = event.ContextMessage{Source: content.Source.Name, ID: content.ID, Text: out.Text}
	}
	events := append(slices.Clip(content.Earlier), message)
	return out, cmp.Or(c.log.Append(events...), err)
}

// Screen is the first half of [Chain.Admit], for a caller that journals the text
// in an event of its own, such as a queued steer, a goal or a summary.
func (c *Chain) Screen(ctx context.Context, source surface.Source, text string) (Outcome, error) {
	return c.screen(ctx, Content{Source: source, Text: text})
}

// screen fires the event that the content's source calls for. Content whose
// source is not known, or is incomplete, is an error.
func (c *Chain) screen(ctx context.Context, content Content) (Outcome, error) {
	source := content.Source
	switch source.Kind {
	case surface.FromPerson, surface.FromParent:
		return c.Fire(ctx, abi.Hook{Event: abi.PrePrompt, Text: content.Text})
	case surface.FromTool:
		if content.Call != nil {
			ev := content.Call.Event
			ev.Event, ev.Text = abi.PreToolResult, content.Text
			return c.Fire(ctx, ev)
		}
	case surface.FromGuest, surface.FromApplication, surface.FromFeature:
		if source.Name != "" {
			return c.Fire(ctx, abi.Hook{Event: abi.PreContext, Source: source.Name, Text: content.Text})
		}
	case surface.FromBridle:
		if source.Name != "" {
			return Outcome{Text: content.Text}, nil
		}
	}
	return Outcome{}, fmt.Errorf("content cannot come from a source of kind %q and name %q", source.Kind, source.Name)
}

// maxSendBacks is how often pre_turn_end can send the model back to work.
const maxSendBacks = 3

// SendBack returns the message with which a block at pre_turn_end sends the model
// back to work, given how often that has happened already. An error says that the
// turn is to end unfinished instead.
func SendBack(block event.Finding, earlier int) (event.ContextMessage, error) {
	if earlier >= maxSendBacks {
		return event.ContextMessage{}, fmt.Errorf("the end of the turn is still %s", block)
	}
	return event.ContextMessage{
		Source: fold.SendBackPrefix + block.Name,
		Text:   fmt.Sprintf("The end of your turn was %s\nDeal with that, then answer again.", block),
	}, nil
}
