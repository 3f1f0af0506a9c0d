package host

import (
	"context"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/context/compact"
	"github.com/bridle/bridle/internal/recipe"
)

// Shortener returns what the model is to read in place of a result. Text that
// is not shorter leaves the result as it is; an error leaves it to the built-in
// strategy. With id, the model can read the original through read_spill.
type Shortener func(ctx context.Context, id int64, result event.ToolResult) (string, error)

// Compactor writes the summary of a session's oldest messages, which it gets as
// the model sees them, and with a zero Time. An error compacts nothing.
type Compactor func(ctx context.Context, messages []event.Event) (string, error)

// Compact replaces all but the latest messages with a summary, however full the
// window is. A session with too little to summarise is an error. After any error
// the model sees what it saw before.
//
// Like Run, it waits for the running turn to end. The session's budget pays for
// the summary.
func (s *Session) Compact(ctx context.Context) error {
	ctx, leave, err := s.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer leave()
	header := s.newHeader(s.snapshot(ctx))
	ctx, _ = s.reach(ctx)
	if err = header.journal(ctx); err == nil {
		err = s.keeper.Compact(ctx)
	}
	if flushed := s.log.Flush(); flushed != nil {
		return flushed
	}
	return err
}

func (s *Session) newKeeper() *compact.Keeper {
	r := s.agent.Recipe
	return &compact.Keeper{
		Limits: r.Context.Window, OutputTokens: r.Model.MaxOutputTokens, Strategies: s.host.strategies,
		State: s.state, Log: s.log, Hooks: s.hooks, Ask: s.askForSummary,
	}
}

// askForSummary journals only what the reply used, since its text has yet to
// meet the hooks.
func (s *Session) askForSummary(ctx context.Context, ask event.SummaryRequest, tokens int) (reply event.AssistantMessage, err error) {
	if err := s.budget.Call(); err != nil {
		return reply, err
	}
	request, err := s.state.SummaryRequest(ask)
	if err != nil {
		return reply, err
	}
	if err := s.log.Sync(event.RequestStart{Digest: request.Digest(), Bytes: request.Len(), Summary: &ask}); err != nil {
		return reply, err
	}
	reply, err = s.send(ctx, outgoing{Request: request, summary: &ask, tokens: func() int { return tokens }, journal: s.log.Sync})
	if err != nil {
		return reply, err
	}
	return reply, s.log.Append(event.SummaryReply{Usage: reply.Usage})
}

// strategies returns those of the recipe's components. Of two, the later counts.
func strategies(guests []recipe.Guest, components map[string]Component) (p compact.Strategies) {
	for _, g := range guests {
		c := components[g.Component]
		if g.Component == "" || g.Audit {
			continue
		}
		if c.Spill != nil {
			p.Spill = c.Spill.within(g)
		}
		if c.Prune != nil {
			p.Prune = c.Prune.within(g)
		}
		if c.Compact != nil {
			p.Summarise = func(ctx context.Context, messages []event.Event) (string, error) {
				return safecall.Guest(ctx, g.Name, g.Limits.Time, func(ctx context.Context) (string, error) { return c.Compact(ctx, messages) })
			}
		}
	}
	return p
}

func (shorten Shortener) within(g recipe.Guest) Shortener {
	return func(ctx context.Context, id int64, result event.ToolResult) (string, error) {
		return safecall.Guest(ctx, g.Name, g.Limits.Time, func(ctx context.Context) (string, error) { return shorten(ctx, id, result) })
	}
}
