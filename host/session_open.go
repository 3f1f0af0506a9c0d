package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/gate/budget"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// NewSession starts a session, and returns once that is on the disk. The session
// outlasts ctx: close it, or the host. Its MCP servers connect in the background.
func (h *Host) NewSession(ctx context.Context, opts SessionOptions) (*Session, error) {
	w, err := opts.workspace()
	if err == nil {
		err = h.checkRestriction(opts.Restriction)
	}
	if err != nil {
		return nil, err
	}
	s := h.newSession(h.agent, w, opts)
	if s.log, err = h.store.Create(s.readers()); err != nil {
		return nil, err
	}
	start := event.SessionStart{Workspace: w.Root, Dir: w.Dir, Tenant: opts.Tenant, Principal: opts.Principal, Restriction: opts.Restriction, Setup: s.setupWithTerms(h.flags)}
	return h.adopt(s, s.open(ctx, start))
}

// Resume opens a stored session. If its process died in a turn, that turn is
// closed first, unless [SessionOptions.KeepTurn] keeps it. A call that was open
// is never run again.
//
// The session keeps its recipe, unless the host names one, and its policies. Their
// files are read as they are now, but can only tighten it. [Overrides],
// [Options.AcceptChanges] and [Options.SendTo] are the ways to loosen it.
//
// It fails with [ErrWider] if the session cannot be kept as it was, with [ErrHeld]
// while it is open elsewhere, and with [ErrNotFound] if there is none or it is
// another tenant's.
func (h *Host) Resume(ctx context.Context, id string, opts SessionOptions) (*Session, error) {
	how := h.resuming
	if how.session != "" && how.session != id {
		how = how.another(id)
	}
	return h.resume(ctx, id, opts, how)
}

func (h *Host) resume(ctx context.Context, id string, opts SessionOptions, how resuming) (_ *Session, err error) {
	if err := h.checkResumable(ctx, id, opts); err != nil {
		return nil, err
	}
	s := h.newSession(h.agent, workspace.Workspace{}, opts)
	if s.log, err = h.store.Resume(ctx, id, s.readers()); err != nil {
		return nil, err
	}
	opening, err := s.takeUp(ctx, how)
	if err != nil {
		_ = s.log.Close() // err says what went wrong
		return nil, err
	}
	return h.adopt(s, s.open(ctx, opening...))
}

// adopt has the host close a session that has opened, if nobody else does.
func (h *Host) adopt(s *Session, opening error) (*Session, error) {
	if opening != nil {
		return nil, opening
	}
	h.mu.Lock()
	open := h.sessions != nil
	if open {
		h.sessions[s] = struct{}{}
	}
	h.mu.Unlock()
	if !open {
		return nil, errors.Join(ErrClosed, s.Close())
	}
	return s, nil
}

// checkResumable says why opts may not resume a stored session, if they may not.
func (h *Host) checkResumable(ctx context.Context, id string, opts SessionOptions) error {
	start, err := h.store.Start(ctx, id)
	switch {
	case err != nil:
		return err
	case start.Tenant != opts.Tenant:
		return fmt.Errorf("%w: %q", ErrNotFound, id)
	case start.ForeignID != "":
		return fmt.Errorf("session %s is a record of %s, not a session of Bridle's own; resume it there, or name another session", id, start.Agent)
	case start.Parent != "":
		return fmt.Errorf("session %s is that of the sub-agent %s; resume its parent, %s", id, start.Agent, start.Parent)
	}
	return nil
}

// newSession returns a session that has yet to get its journal, and be opened.
func (h *Host) newSession(a *agent.Agent, w workspace.Workspace, opts SessionOptions) *Session {
	return &Session{host: h, agent: a, model: h.agents.endpoint(a), workspace: w, opts: opts, state: fold.New(model.NewEncoder), turn: make(chan struct{}, 1)}
}

func (s *Session) readers() journal.Readers {
	return journal.Readers{Fold: s.apply, Publish: func(e event.Event) {
		tell := s.opts.OnEvent
		if e.Session != s.ID() {
			tell = s.opts.OnAgentEvent
		}
		if tell != nil {
			tell(e)
		}
	}}
}

// setup binds no rules unless it must, since that follows the links of every path.
func (s *Session) setup() event.Setup {
	r, c := s.agent.Recipe, s.state.Controls()
	if s.parent != nil || c.Planning {
		return s.agent.Setup(s.rules())
	}
	return s.agent.Setup(rule.NewSet(s.workspace, r.Policies.Lower(s.preset(c)), r.Shell.External, nil))
}

// open makes a held session ready, and journals its opening events. If it
// fails, the session is let go.
func (s *Session) open(ctx context.Context, opening ...event.Data) error {
	s.life, s.close = context.WithCancelCause(context.WithoutCancel(ctx))
	s.budget = budget.Budget{Limits: s.limits(), State: s.state}
	var hooks []hook.Hook
	for _, g := range s.agent.Guests {
		hooks = append(hooks, g.Hook())
	}
	s.hooks = hook.NewChain(hooks, s.log, s.state)
	if s.parent != nil {
		s.budget.Parent = &s.parent.budget
		s.hooks.Inherit(s.parent.hooks)
	}
	s.furnish()
	s.keeper = s.newKeeper()
	if s.host.observe != nil {
		s.observer = s.host.observe(s.ID(), s.state.Header())
	}

	err := s.log.Append(opening...)
	if err == nil {
		ctx, _ := s.reach(ctx)
		_, err = s.hooks.Fire(ctx, abi.Hook{Event: abi.SessionStart})
	}
	if err == nil {
		err = s.log.Flush()
	}
	if err == nil {
		err = s.openToolbox()
	}
	if err != nil {
		_ = s.log.Close() // err says what went wrong
		return err
	}
	s.openSearcher()
	return nil
}
