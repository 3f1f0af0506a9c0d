package runner

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

const (
	// lingerTime is how long a session stays open after its last turn, with its
	// background jobs and MCP servers.
	lingerTime = time.Minute
	// pause is the wait before the store is tried again.
	pause = time.Second
)

var errCancelled = errors.New("cancelled by the client")

// holder has one session open.
type holder struct {
	*Runner
	id             string
	session        *host.Session
	commands       []host.Command
	approveEscapes bool
	draining       <-chan struct{}
	// turn is nil between turns.
	turn atomic.Pointer[turn]
	// exclusive counts the running commands that cannot overlap with a turn, such as
	// /compact. Turns stay queued meanwhile, where cancelling one needs no holder.
	// Only serve uses it.
	exclusive int
}

// turn is a claimed turn.
type turn struct {
	id     string
	cancel context.CancelCauseFunc
	// prompted is closed once the journal has the prompt, and done once the
	// result is in.
	prompted, done chan struct{}
	markPrompted   func()
	result         host.Result
	err            error
}

// serve runs turns and answers messages, until there are none or the drain has ended them.
func (h *holder) serve(ctx context.Context, woken <-chan struct{}) error {
	work, stop := context.WithCancelCause(ctx)
	defer stop(host.ErrHandover)
	var (
		answering       int
		answered        = make(chan store.Message)
		drain           = h.draining
		linger          time.Duration
		prompted, ended <-chan struct{}
	)
	for poll := true; ; {
		var retry, idle <-chan time.Time
		if poll {
			before := h.turn.Load()
			inbox, err := h.poll(work, drain == nil)
			if err != nil && before == nil && answering == 0 {
				return err
			} else if err != nil && work.Err() == nil && h.session.Err() == nil {
				h.Log.Warn("the server's tables cannot be read", "session", h.id, "error", err)
				retry = time.After(pause)
			}
			t := h.turn.Load()
			if t != before {
				prompted, ended, linger = t.prompted, t.done, lingerTime
			}
			for _, m := range inbox {
				answering++
				if h.waits(m) {
					h.exclusive++
				}
				if m.Close {
					linger = 0
				}
				go func() {
					h.answer(work, t, m)
					select {
					case answered <- m:
					case <-work.Done():
					}
				}()
			}
		}
		if h.turn.Load() == nil && (answering == 0 || work.Err() != nil) {
			if drain == nil {
				return host.ErrHandover
			} else if linger == 0 || h.Counts.Held.Load() > h.MaxIdle {
				return nil
			}
			idle = time.After(linger)
		}

		var overdue <-chan struct{}
		if work.Err() == nil {
			overdue = work.Done()
		}
		poll = true
		select {
		case <-woken:
		case <-retry:
		case <-overdue:
		case m := <-answered:
			answering--
			if h.waits(m) {
				h.exclusive--
			}
		case <-idle:
			linger = 0
		case <-prompted:
			prompted, poll = nil, retry != nil
			if err := h.Store.Erase(ctx, h.id, h.turn.Load().id); err != nil {
				h.Log.Warn("a prompt stays until its turn ends", "session", h.id, "error", err)
			}
		case <-ended:
			prompted, ended = nil, nil
			if err := h.finish(ctx, h.turn.Swap(nil)); err != nil {
				return err
			}
		case <-drain:
			drain = nil
			h.session.Handover()
			time.AfterFunc(h.Catalog.Limits.Drain, func() { stop(host.ErrHandover) })
		}
	}
}

// poll starts the next turn or stops the running one, as the store says, and
// returns the messages that it has taken. In a drain it only stops.
func (h *holder) poll(ctx context.Context, draining bool) (taken []store.Message, err error) {
	// The inbox comes first, so that a steer finds the turn that was accepted before it.
	var inbox []store.Message
	if !draining {
		inbox, err = h.Store.Inbox(ctx, h.id)
		if err != nil {
			return nil, err
		}
	}
	if err := h.session.Err(); err != nil { // the work is the next holder's
		return nil, err
	}
	if t := h.turn.Load(); t != nil && ctx.Err() == nil {
		stored, err := h.Store.Turn(ctx, h.id, t.id)
		if err != nil {
			return nil, err
		} else if stored.Cancelled {
			t.cancel(errCancelled)
		}
	} else if !draining && h.exclusive == 0 {
		if next, prompt, err := h.Store.Claim(ctx, h.id); err == nil {
			h.start(ctx, next, prompt)
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	for _, m := range inbox {
		if err := h.Store.Take(ctx, h.id, m.ID); err == nil {
			taken = append(taken, m)
		} else if !errors.Is(err, store.ErrNotFound) {
			return taken, err
		}
	}
	return taken, nil
}

func (h *holder) start(ctx context.Context, claimed store.Turn, prompt string) {
	t := &turn{id: claimed.ID, prompted: make(chan struct{}), done: make(chan struct{})}
	t.markPrompted = sync.OnceFunc(func() { close(t.prompted) })
	ctx, t.cancel = context.WithCancelCause(ctx)
	if claimed.Cancelled {
		t.cancel(errCancelled)
	}
	h.turn.Store(t)
	h.Counts.Running.Add(1)
	go func() {
		defer close(t.done)
		defer h.Counts.Running.Add(-1)
		defer t.cancel(nil)
		for again := true; again; {
			// An erased prompt is in the journal, and is not looked at.
			t.result, t.err = h.session.RunOnce(ctx, t.id, cmp.Or(prompt, "(erased)"))
			// If it was cancelled before it began, run it again, so that the journal records its end.
			again = t.result.Reason == "" && errors.Is(t.err, errCancelled)
		}
	}()
}

// finish stores a turn's outcome, unless it is left to the next holder.
func (h *holder) finish(ctx context.Context, t *turn) error {
	outcome := store.Outcome{Reason: t.result.Reason, Text: t.result.Text, Steps: t.result.Steps, Usage: &t.result.Usage}
	if t.err != nil {
		outcome.Detail = t.err.Error()
	}
	if outcome.Reason == "" && errors.Is(t.err, host.ErrRecipe) {
		outcome.Reason = event.Failed
	}
	if outcome.Reason == "" {
		return t.err
	}
	h.Counts.End(outcome.Reason)
	return h.Store.End(ctx, h.id, t.id, outcome)
}

// onEvent gets each event once it is on the disk.
func (h *holder) onEvent(e event.Event) {
	h.Store.Hub.Wake(store.Topic{Kind: store.Events, Session: h.id})
	prompted := false
	switch data := e.Data.(type) {
	case event.UserMessage:
		prompted = data.Queued == 0
	case event.RequestStart: // of a turn that is carried on, too
		prompted = data.Summary == nil
	case event.AssistantMessage:
		h.Counts.Steps.Add(1)
		h.Counts.InputTokens.Add(int64(data.Usage.Input))
		h.Counts.OutputTokens.Add(int64(data.Usage.Output))
	case event.RequestLoss:
		h.Counts.InputTokens.Add(int64(data.Usage.Input))
		h.Counts.OutputTokens.Add(int64(data.Usage.Output))
	}
	if t := h.turn.Load(); prompted && t != nil && e.Session == h.id {
		t.markPrompted()
	}
}
