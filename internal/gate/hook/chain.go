package hook

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/text/clip"
)

// Chain is a session's hooks, in the recipe's order. It is safe for concurrent
// use, and takes one event at a time, so that each sees the state that the one
// before it left.
type Chain struct {
	// Mask, if set, gives the text of each result and piece of context before any hook sees it.
	Mask func(context.Context, abi.Hook) string

	byEvent map[abi.Event][]Hook
	// names are those of the guests that hook any event.
	names  []string
	log    *journal.Log
	state  *fold.State
	parent *Chain
	// busy is the lock that an event holds.
	busy chan struct{}
}

// NewChain makes the chain of a session.
func NewChain(hooks []Hook, log *journal.Log, state *fold.State) *Chain {
	c := &Chain{byEvent: map[abi.Event][]Hook{}, log: log, state: state, busy: make(chan struct{}, 1)}
	for _, h := range hooks {
		if len(h.Events) > 0 {
			c.names = append(c.names, h.Name)
		}
		for _, e := range slices.Compact(slices.Sorted(slices.Values(h.Events))) {
			c.byEvent[e] = append(c.byEvent[e], h)
		}
	}
	return c
}

// Inherit makes c a sub-agent's chain. The hooks that it shares with its parent
// keep their state in the parent's session, so the two take turns.
func (c *Chain) Inherit(parent *Chain) { c.parent, c.busy, c.Mask = parent, parent.busy, parent.Mask }

// Inside reports whether ctx is that of one of the chain's hooks.
func (c *Chain) Inside(ctx context.Context) bool { return ctx.Value(c.busy) != nil }

// With waits until the chain is free, and calls f with the hooks of an event, if it
// has any. It fills in the event's folder, agent, turn and step. It returns f's error,
// or else that of ctx, since a hook that was cut short has decided nothing.
func (c *Chain) With(ctx context.Context, ev abi.Hook, f func(context.Context, abi.Hook, []Hook) error) error {
	hooks := c.byEvent[ev.Event]
	if len(hooks) == 0 {
		return nil
	}
	if !c.Inside(ctx) {
		select {
		case c.busy <- struct{}{}:
			defer func() { <-c.busy }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	start, meter := c.state.Start(), c.state.Meter()
	ev.Cwd, ev.Agent = start.Dir, start.Agent
	ev.Turn, ev.Step = meter.Turns, max(ev.Step, meter.Turn.Steps)
	if err := f(context.WithValue(ctx, c.busy, true), ev, hooks); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// owner returns the chain whose session holds a guest's state.
func (c *Chain) owner(guest string) *Chain {
	for c.parent != nil && slices.Contains(c.parent.names, guest) {
		c = c.parent
	}
	return c
}

// Values returns a copy of a guest's state, which is never nil.
func (c *Chain) Values(guest string) map[string]json.RawMessage {
	if values := c.owner(guest).state.GuestValues(guest); values != nil {
		return values
	}
	return map[string]json.RawMessage{}
}

// Keep journals the changes that a guest made to its state.
func (c *Chain) Keep(state []event.GuestState) error {
	for _, change := range state {
		if err := c.owner(change.Guest).log.Append(change); err != nil {
			return err
		}
	}
	return nil
}

// Outcome is what the hooks made of an event.
type Outcome struct {
	// Text is the event's text as the hooks left it. It is empty after a block.
	Text string
	// Blobs are those that [Chain.Admit] let through.
	Blobs []event.Blob
	// Block is the finding that stopped the event, if one did.
	Block    *event.Finding
	Findings []event.Finding
}

// Fire runs the hooks of any event but pre_tool_use, each on the text that the
// one before it left, and journals what they found. It fails only if ctx ends
// or the journal fails.
func (c *Chain) Fire(ctx context.Context, ev abi.Hook) (Outcome, error) {
	ctx, done := c.withGrace(ctx, ev.Event)
	defer done()
	out, err := c.run(ctx, ev)
	if err != nil || len(out.Findings) == 0 {
		return out, err
	}
	if err := c.ScreenReasons(ctx, out.Findings); err != nil {
		return Outcome{}, err
	}
	record := event.HookDecision{Event: ev.Event, Subject: ev.CallID + ev.Source, Findings: out.Findings}
	if ev.Text != "" {
		record.Digest = fmt.Sprintf("%x", sha256.Sum256([]byte(ev.Text)))
	}
	return out, c.log.Append(record)
}

// ScreenReasons passes the reasons of hooks' findings through pre_context, since a
// reason may quote what another hook would have redacted.
func (c *Chain) ScreenReasons(ctx context.Context, findings []event.Finding) error {
	for i, f := range findings {
		if f.By != event.ByHook || f.Reason == "" {
			continue
		}
		out, err := c.run(ctx, abi.Hook{Event: abi.PreContext, Source: "hook:" + f.Name, Text: f.Reason}, f.Name)
		if err != nil {
			return err
		}
		findings[i].Reason = out.Text
		if out.Block != nil {
			findings[i].Reason = "its reason was withheld by hook " + out.Block.Name
		}
	}
	return nil
}

// run takes an event through its hooks, but for those named in except.
func (c *Chain) run(ctx context.Context, ev abi.Hook, except ...string) (Outcome, error) {
	if c.Mask != nil && (ev.Event == abi.PreToolResult || ev.Event == abi.PreContext) {
		ev.Text = c.Mask(ctx, ev)
	}
	out := Outcome{Text: ev.Text}
	err := c.With(ctx, ev, func(ctx context.Context, ev abi.Hook, hooks []Hook) error {
		hooks = slices.DeleteFunc(slices.Clone(hooks), func(h Hook) bool { return slices.Contains(except, h.Name) })
		rewriterRank, err := c.consultEach(ctx, hooks, ev, &out)
		if err != nil {
			return err
		}
		// A rewrite must not get text past a hook of higher rank, such as a policy's.
		// So those hooks see the text again, and the highest rank sees it last.
		hooks = slices.DeleteFunc(hooks, func(h Hook) bool { return h.Rank <= rewriterRank })
		slices.SortStableFunc(hooks, func(a, b Hook) int { return a.Rank - b.Rank })
		ev.Recheck = true
		_, err = c.consultEach(ctx, hooks, ev, &out)
		return err
	})
	if err != nil {
		return Outcome{}, err
	}
	return out, nil
}

// consultEach takes out.Text through hooks in order, until one blocks. It returns
// the lowest rank among those that changed the text, or MaxInt if none did.
func (c *Chain) consultEach(ctx context.Context, hooks []Hook, ev abi.Hook, out *Outcome) (rewriterRank int, err error) {
	rewriterRank = math.MaxInt
	for i := 0; i < len(hooks) && out.Block == nil && err == nil; i++ {
		before := out.Text
		err = c.consult(ctx, hooks[i], ev, out)
		if out.Text != before {
			rewriterRank = min(rewriterRank, hooks[i].Rank)
		}
	}
	return rewriterRank, err
}

// consult takes out.Text through one hook. A long text goes in pieces if the event
// allows a rewrite. Otherwise the hook sees only its end.
func (c *Chain) consult(ctx context.Context, h Hook, ev abi.Hook, out *Outcome) (err error) {
	before := len(out.Findings)
	ask := func(text string) (string, bool) {
		ev.Text = text
		answer := h.Consult(ctx, ev)
		err = c.Keep(answer.State)
		if err != nil || ctx.Err() != nil {
			return "", false
		}
		if answer.Finding != nil && !slices.Contains(out.Findings[before:], *answer.Finding) {
			out.Findings = append(out.Findings, *answer.Finding)
		}
		if answer.verdict() != event.Allow {
			out.Block = &out.Findings[len(out.Findings)-1]
			return "", false
		}
		if answer.Text != nil {
			text = *answer.Text
		}
		return text, true
	}
	if powers[ev.Event]&rewritesText != 0 {
		out.Text = inPieces(out.Text, ask)
	} else {
		ask(clip.Tail(out.Text, pieceSize))
	}
	return err
}

// ErrBlocked says that a hook blocked a text or a change.
var ErrBlocked = errors.New("blocked")

// Err returns an [ErrBlocked] if a hook blocked the event. The subject names what
// that was about, such as "prompt".
func (o Outcome) Err(subject string) error {
	if o.Block == nil {
		return nil
	}
	return mark.As(fmt.Errorf("the %s was %s", subject, o.Block), ErrBlocked)
}

// grace is how long built-in hooks may go on with a result once the turn is stopped.
const grace = 5 * time.Second

// withGrace lets a result pass hooks that are all built in, although ctx has ended.
// So a command that is stopped keeps the output that it gave. Any other hook
// could hold up the stop, and is cut short.
func (c *Chain) withGrace(ctx context.Context, at abi.Event) (context.Context, context.CancelFunc) {
	if at != abi.PreToolResult || slices.ContainsFunc(c.byEvent[at], func(h Hook) bool { return !h.Builtin }) {
		return ctx, func() {}
	}
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) })
	})
	return longer, func() {
		stop()
		cancel(nil)
	}
}
