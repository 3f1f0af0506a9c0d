package model

import (
	"context"
	"fmt"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/gate/budget"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model/textcall"
)

// Sender is the one way in which a session asks its model. It journals each
// request before that is sent, and all that was spent on it.
type Sender struct {
	*Endpoint
	Log    *journal.Log
	State  *fold.State
	Budget budget.Budget
}

// Ask is a request for the next reply, or for a summary.
type Ask struct {
	// Summary, if set, asks for that in place of the next reply.
	Summary *event.SummaryRequest
	// Tokens counts the request, for a server that does not.
	Tokens func() int
	// OnText gets the reply as it streams, and OnRestart voids that. Both may be nil.
	OnText    func(delta string)
	OnRestart func()
}

// CurrentHeader returns the part of the next request's header that the model's
// settings give.
func (s *Sender) CurrentHeader() event.RequestHeader { return s.Header(s.State.Controls().Model) }

// Send returns the model's reply with its price, for the caller to journal. It
// fails with [ErrOverflow] if the server cut the prompt.
func (s *Sender) Send(ctx context.Context, ask Ask) (event.AssistantMessage, error) {
	request, err := s.begin(ask)
	if err != nil {
		return event.AssistantMessage{}, err
	}
	reply, err := s.Client.Generate(ctx, request, Watcher{
		Text: ask.OnText,
		Lost: func(partial event.AssistantMessage) error {
			return s.Log.Flush(event.RequestLoss{Usage: s.usage(partial, ask.Tokens)})
		},
		Retry: func(retry event.RequestRetry) error {
			if err := s.Budget.Call(); err != nil { // What was lost may have spent the rest.
				return err
			}
			if ask.OnRestart != nil {
				ask.OnRestart()
			}
			return s.Log.Flush(retry)
		},
	})
	if err != nil {
		return reply, err
	}
	counted := reply.Usage
	reply.Usage = s.usage(reply, ask.Tokens)
	if err := s.checkCount(ask, counted, reply.Usage); err != nil {
		return event.AssistantMessage{}, err
	}
	reasoning, text := textcall.CutReasoning(reply.Text)
	reply.Reasoning, reply.Text = reply.Reasoning+reasoning, text
	return reply, nil
}

// begin folds the journal into a request, and puts its digest on the disk.
func (s *Sender) begin(ask Ask) (request surface.Request, err error) {
	if ask.Summary != nil {
		request, err = s.State.SummaryRequest(*ask.Summary)
	} else {
		request, err = s.State.Request()
	}
	if err != nil {
		return request, err
	}
	return request, s.Log.Flush(event.RequestStart{Digest: request.Digest(), Bytes: request.Len(), Summary: ask.Summary})
}

// checkCount compares the tokens that the server counted with those that it was
// sent. If it cut the prompt, the reply is lost, and the window is smaller from then on.
func (s *Sender) checkCount(ask Ask, counted, spent event.Usage) error {
	reading := s.State.Reading(counted, ask.Summary)
	if reading.Window > 0 {
		window := event.SurfaceWindow{Tokens: min(reading.Window, s.State.Window()), Cut: true}
		if err := s.Log.Flush(event.RequestLoss{Usage: spent}, window); err != nil {
			return err
		}
		return mark.As(fmt.Errorf("the model at %s read only %d tokens of about %d; raise the server's context size, "+
			"and set context_window under %s to match", s.BaseURL, counted.Input, ask.Tokens(), s.Origins.Table()), ErrOverflow)
	}
	if reading.Short && !s.Miscounts.Swap(true) {
		return s.Log.Append(event.Notice{Source: "model", Text: fmt.Sprintf(
			"the server counted %d tokens of about %d, so it does not count them all, or has cut the prompt", counted.Input, ask.Tokens())})
	}
	return nil
}

// usage counts what the server did not, and prices the reply.
func (s *Sender) usage(reply event.AssistantMessage, sent func() int) event.Usage {
	u := reply.Usage
	if u.Input <= 0 {
		u.Input, u.Estimated = sent(), true
	}
	if u.Output <= 0 {
		u.Output, u.Estimated = surface.Count(reply), true
	}
	u.Cached = min(max(u.Cached, 0), u.Input)
	if p := s.Price; p != nil {
		u.CostUSD = (float64(u.Input-u.Cached)*p.Input + float64(u.Cached)*p.Cached + float64(u.Output)*p.Output) / 1e6
	}
	return u
}
