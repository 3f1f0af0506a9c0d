package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/model/textcall"
)

// This file decides what a reply with no structured calls is: calls that came as
// text, an answer, or a failure.

// maxUnusable is how many unusable replies in a row are sent back.
const maxUnusable = 2

const (
	callCutOff = "Not run: the output token limit cut your reply off. Make the call again, in smaller parts."
	orQuote    = " If you only meant to show it, put it in a code block."
)

var errFiltered = unfinished(errors.New("the provider's content filter cut the reply off"))

func (t *turn) cutOff() error {
	return unfinished(fmt.Errorf("the output token limit cut the reply off; raise max_output_tokens under %s, or the server's own limit",
		t.Model.Origins.Table()))
}

// withTextCalls moves the calls that end a reply's text to its Calls, if they are to run.
func (t *turn) withTextCalls(reply event.AssistantMessage) event.AssistantMessage {
	if len(reply.Calls) > 0 || model.Incomplete(reply.FinishReason) || t.State.CallStyle(t.State.Header()) == fold.StructuredCalls {
		return reply
	}
	found := t.findCalls(reply.Text)
	if len(found.Calls) == 0 || found.Err != nil {
		return reply
	}
	for _, call := range found.Calls {
		reply.Calls = append(reply.Calls, call.Call)
	}
	reply.Text, reply.CallText = reply.Text[:found.Start], reply.Text[found.Start:]
	if textcall.Unclosed(reply.CallText) {
		reply.CallText += textcall.Closer // Or the model would learn from its past to leave it out.
	}
	reply.Items = nil // They hold the text as it came, and no calls.
	return reply
}

// findCalls returns the calls in a reply's text, unless the model may only be
// repeating them from a prompt, a result or context.
func (t *turn) findCalls(text string) textcall.Found {
	found := textcall.Find(text, t.State.Header().Tools)
	if len(found.Calls) == 0 {
		return found
	}
	for _, entry := range t.State.Entries() {
		var read string
		switch m := entry.Data.(type) {
		case event.UserMessage: // It holds what was piped in or pasted.
			read = m.Text
		case event.ToolResult:
			read = m.Content
		case event.ContextMessage:
			// Bridle's own words, and summaries, may quote the model's calls.
			if m.Source != "bridle" {
				read = m.Text
			}
		}
		if found.CopiedFrom(read) {
			return textcall.Found{}
		}
	}
	return found
}

// stopAtCall is the value of the field stop that ends a reply with its first call.
const stopAtCall = `["` + textcall.Closer + `"]`

// needsStop reports whether the next request is the first since the model talked
// on after a call. A small model does so again, whatever it is told.
func (l *Loop) needsStop(next event.RequestHeader) bool {
	at := l.State.Progress()
	if at.Unusable != 1 || !l.Model.TakesStop() || next.Params["stop"] != nil || l.State.CallStyle(next) == fold.StructuredCalls {
		return false
	}
	return errors.Is(textcall.Find(at.Answer, next.Tools).Err, textcall.ErrTextFollows)
}

// stoppedAtCall reports whether the latest request had that field.
func (t *turn) stoppedAtCall() bool { return string(t.State.Header().Params["stop"]) == stopAtCall }

// conclude acts on the latest reply, which has no calls, and reports whether it
// ends the turn. It goes by the journal alone, so another process can take it up.
func (t *turn) conclude(ctx context.Context) (done bool, err error) {
	at := t.State.Progress()
	found := t.findCalls(at.Answer)
	var fault, advice string
	switch {
	case at.Finish == model.Filtered:
		return false, errFiltered
	case at.Finish == model.CutOff && len(found.Calls) == 0:
		return false, t.cutOff()
	case at.Finish == model.CutOff:
		fault, advice = t.cutOff().Error(), callCutOff
	case strings.TrimSpace(at.Answer) == "":
		fault, advice = "the reply has no text and no call", "Your reply was empty. Make a tool call, or give your answer."
	case len(found.Calls) == 0 && t.stoppedAtCall() && textcall.Unclosed(at.Answer):
		fault, advice = "the reply was stopped in a call that it only quoted", "Your reply was cut off. Give it again."
	case len(found.Calls) == 0:
		return t.mayEnd(ctx, at.Answer)
	case t.State.CallStyle(t.State.Header()) == fold.StructuredCalls:
		fault = "the reply has a tool call as text, which did not run"
		advice = "Your tool call came as text, and did not run. Make it as you made the earlier ones." + orQuote
	case errors.Is(found.Err, textcall.ErrTextFollows):
		fault = "the reply goes on after a tool call, which did not run"
		advice = fmt.Sprintf("Error: your call of %s did not run, and has no result yet, because text follows it. "+
			"To run it, reply with that same call and nothing else. If it was only an example, put it in a code block.", found.Calls[0].Tool)
	default:
		fault = "the reply has a tool call that cannot be read"
		advice = fmt.Sprintf("Your tool call did not run: %v. Write it again, correctly.", found.Err) + orQuote
	}
	if at.Unusable >= maxUnusable {
		return false, unfinished(fmt.Errorf("after %d tries, %s; check that the server can parse this model's tool calls, or choose another model",
			at.Unusable+1, fault))
	}
	return false, t.Log.Append(
		event.Notice{Source: "model", Text: fault + "; asking again"},
		event.ContextMessage{Source: "bridle", ID: fold.UnusableID, Text: advice},
	)
}

// uniqueIDs replaces the IDs that a server left out or has used before.
func (t *turn) uniqueIDs(calls []event.Call) {
	for i, call := range calls {
		if call.ID == "" || t.State.HasCall(call.ID) || slices.ContainsFunc(calls[:i], func(c event.Call) bool { return c.ID == call.ID }) {
			calls[i].ID = gate.NewID()
		}
	}
}

// notStarted closes the calls of a reply that the token limit cut off.
func notStarted(calls []event.Call) (results []event.Data) {
	for _, call := range calls {
		results = append(results, event.ToolResult{
			ID: call.ID, Tool: call.Tool, Status: event.NotStarted, IsError: true,
			Content: callCutOff,
		})
	}
	return results
}

// repeatReminder tells a model that has just read the same thing twice. A small
// one copies its last reply, and would go on until the budget ends the turn.
func (t *turn) repeatReminder() []event.Data {
	name := t.State.Progress().Repeated
	// To wait for a job or a server, a call is repeated on purpose.
	isOwnRead := func(tool *gate.Tool) bool { return tool.Name() == name && tool.ReadOnly && tool.Guest == "" }
	if !slices.ContainsFunc(t.features.Gate.Tools, isOwnRead) {
		return nil
	}
	return []event.Data{event.ContextMessage{
		Source: "bridle", ID: fold.RepeatID,
		Text: "You made that same call twice, and got the same result. Do not make it again. " +
			"If the task is done, give your final answer now, with no tool call.",
	}}
}
