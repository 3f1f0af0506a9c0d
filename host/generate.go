package host

import (
	"context"
	"fmt"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/model/textcall"
)

// generate folds the journal into a request, sends it, and journals the reply.
func (t *turn) generate(ctx context.Context) (reply event.AssistantMessage, err error) {
	if _, err := t.hooks.Fire(ctx, abi.Hook{Event: abi.GenerateStart, Step: t.state.Meter().Turn.Steps + 1}); err != nil {
		return reply, err
	}
	request, err := t.state.Request()
	if err != nil {
		return reply, err
	}
	if err := t.log.Flush(event.RequestStart{Digest: request.Digest(), Bytes: request.Len()}); err != nil {
		return reply, err
	}
	var stream textcall.Stream
	reply, err = t.send(ctx, outgoing{
		Request: request, tokens: t.state.Tokens, journal: t.log.Flush,
		text:    func(delta string) { t.show(stream.Next(delta)) },
		restart: func() { stream = textcall.Stream{} },
	})
	if err != nil {
		return reply, err
	}
	reply = t.withTextCalls(reply)
	t.show(stream.Rest(reply.Text))
	t.uniqueIDs(reply.Calls)
	if err := t.log.Append(reply); err != nil {
		return reply, err
	}
	_, err = t.hooks.Fire(ctx, abi.Hook{Event: abi.GenerateEnd, Text: reply.Text, Reason: reply.FinishReason})
	return reply, err
}

func (t *turn) show(text string) {
	if t.opts.OnText != nil && text != "" {
		t.opts.OnText(text)
	}
}

// uniqueIDs replaces the IDs that a server left out or has used before.
func (t *turn) uniqueIDs(calls []event.Call) {
	for i, call := range calls {
		if call.ID == "" || t.state.HasCall(call.ID) || slices.ContainsFunc(calls[:i], func(c event.Call) bool { return c.ID == call.ID }) {
			calls[i].ID = gate.NewID()
		}
	}
}

// outgoing is a request for a reply or for a summary, whose start is in the journal.
type outgoing struct {
	surface.Request
	summary *event.SummaryRequest
	// tokens counts the request, for a server that does not.
	tokens  func() int
	journal func(...event.Data) error
	// text gets the reply as it streams, and restart voids that. Both may be nil.
	text    func(delta string)
	restart func()
}

// send returns the model's reply with its price. It journals all that was spent
// on the way, and fails with [model.ErrOverflow] if the server cut the prompt.
func (s *Session) send(ctx context.Context, out outgoing) (event.AssistantMessage, error) {
	reply, err := s.model.Client.Generate(ctx, out.Request, model.Watcher{
		Text: out.text,
		Lost: func(partial event.AssistantMessage) error {
			return out.journal(event.RequestLoss{Usage: s.usage(partial, out.tokens)})
		},
		Retry: func(retry event.RequestRetry) error {
			if err := s.budget.Call(); err != nil { // What was lost may have spent the rest.
				return err
			}
			if out.restart != nil {
				out.restart()
			}
			return out.journal(retry)
		},
	})
	if err != nil {
		return reply, err
	}
	read, reading := reply.Usage.Input, s.state.Reading(reply.Usage, out.summary)
	reply.Usage = s.usage(reply, out.tokens)
	if reading.Window > 0 {
		window := event.SurfaceWindow{Tokens: min(reading.Window, s.state.Window()), Cut: true}
		if err := out.journal(event.RequestLoss{Usage: reply.Usage}, window); err != nil {
			return event.AssistantMessage{}, err
		}
		return event.AssistantMessage{}, marked{fmt.Errorf("the model at %s read only %d tokens of about %d; raise the server's context size, "+
			"and set context_window under %s to match", s.model.BaseURL, read, out.tokens(), s.model.Origins.Table()), model.ErrOverflow}
	}
	if reading.Short && !s.model.Miscounts.Swap(true) {
		err = s.log.Append(event.Notice{Source: "model", Text: fmt.Sprintf(
			"the server counted %d tokens of about %d, so it does not count them all, or has cut the prompt", read, out.tokens())})
	}
	reasoning, text := textcall.CutReasoning(reply.Text)
	reply.Reasoning, reply.Text = reply.Reasoning+reasoning, text
	return reply, err
}

// usage counts what the server did not, and prices the reply.
func (s *Session) usage(reply event.AssistantMessage, sent func() int) event.Usage {
	u := reply.Usage
	if u.Input <= 0 {
		u.Input, u.Estimated = sent(), true
	}
	if u.Output <= 0 {
		u.Output, u.Estimated = surface.Count(reply), true
	}
	u.Cached = min(max(u.Cached, 0), u.Input)
	if p := s.model.Price; p != nil {
		u.CostUSD = (float64(u.Input-u.Cached)*p.Input + float64(u.Cached)*p.Cached + float64(u.Output)*p.Output) / 1e6
	}
	return u
}
