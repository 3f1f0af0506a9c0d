package agent

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/erase"
	"github.com/bridle/bridle/internal/agent/resume"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/confine/dotenv"
	"github.com/bridle/bridle/internal/control/permissions"
	"github.com/bridle/bridle/internal/gate/budget"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/loop"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// NewSession starts a session, and returns once that is on the disk.
func (r *Runtime) NewSession(ctx context.Context, opts SessionOptions) (*Session, error) {
	s, err := r.newRootSession(opts)
	if err != nil {
		return nil, err
	}
	log, err := r.Journal.Create(s.readers())
	if err != nil {
		return nil, err
	}
	s.assemble(log)
	start := event.SessionStart{
		Workspace: s.Workspace.Root, Dir: s.Workspace.Dir, Tenant: opts.Tenant, Principal: opts.Principal,
		Restriction: opts.Restriction, Setup: s.setupWithTerms(r.resumer.Flags),
	}
	return r.adopt(ctx, s, start)
}

// Resume opens a stored session. It is picked if a person has chosen it from within
// another, so that the runtime's flags were not about it.
func (r *Runtime) Resume(ctx context.Context, id string, opts SessionOptions, picked bool) (*Session, error) {
	how := r.opts.Resume
	if picked || how.Session != "" && how.Session != id {
		how = how.Another(id)
	}
	if err := r.checkResumable(ctx, id, opts.Tenant); err != nil {
		return nil, err
	}
	s := r.newSession(r.Agent, workspace.Workspace{}, opts)
	log, err := r.Journal.Resume(ctx, id, s.readers())
	if err != nil {
		return nil, err
	}
	opening, err := s.restore(ctx, log, how)
	if err != nil {
		_ = log.Close() // err says what went wrong
		return nil, err
	}
	return r.adopt(ctx, s, opening...)
}

// restore gives a stored session its workspace and its agent, and returns the
// events that resume it.
func (s *Session) restore(ctx context.Context, log *journal.Log, how resume.Choice) ([]event.Data, error) {
	r := s.runtime
	before, err := resume.PastOf(log.ID(), s.State)
	if err != nil {
		return nil, err
	}
	var here *workspace.Workspace
	if s.opts.Dir != "" || s.opts.Workspace != "" {
		w, err := s.opts.FindWorkspace()
		if err != nil {
			return nil, err
		}
		here = &w
	}
	s.Workspace, err = before.Locate(here)
	if err != nil {
		return nil, err
	}
	held, err := r.resumer.Hold(before, s.Workspace, s.opts.Hidden, r.Agent.Limits(), how)
	if err != nil {
		return nil, asRecipeFault(ctx, err)
	}
	s.agent, err = r.loadKept(ctx, held.Recipe, held.Flags)
	if err != nil {
		return nil, asRecipeFault(ctx, err)
	}
	s.opts.Hidden, s.opts.Restriction = held.Hidden, s.State.Start().Restriction
	s.assemble(log)

	setup := s.setupWithTerms(held.Flags)
	if held.Recipe.Model.Name == "" && held.Endpoint != "" { // a script in between does not free the past
		setup.Terms.Limits.Endpoint = held.Endpoint
	}
	return append(loop.Resumption(s.State, event.SessionResume{Setup: setup}, s.opts.KeepTurn), held.Events...), nil
}

// adopt opens a session, and has the runtime close it if nobody else does.
func (r *Runtime) adopt(ctx context.Context, s *Session, opening ...event.Data) (*Session, error) {
	if err := s.open(ctx, opening...); err != nil {
		return nil, err
	}
	r.mu.Lock()
	open := r.sessions != nil
	if open {
		r.sessions[s] = struct{}{}
	}
	r.mu.Unlock()
	if !open {
		return nil, errors.Join(journal.ErrClosed, s.Close())
	}
	return s, nil
}

func (r *Runtime) forget(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sessions, s)
}

// checkResumable says why a tenant may not resume a stored session, if it may not.
func (r *Runtime) checkResumable(ctx context.Context, id, tenant string) error {
	start, err := r.Journal.Start(ctx, id)
	switch {
	case err != nil:
		return err
	case start.Tenant != tenant:
		return fmt.Errorf("%w: %q", journal.ErrNotFound, id)
	case start.ForeignID != "":
		return fmt.Errorf("session %s is a record of %s, not a session of Bridle's own; resume it there, or name another session", id, start.Agent)
	case start.Parent != "":
		return fmt.Errorf("session %s is that of the sub-agent %s; resume its parent, %s", id, start.Agent, start.Parent)
	}
	return nil
}

// Preview returns a session that is not stored and runs nothing, to show what a new
// one would be like.
func (r *Runtime) Preview() *Session {
	s := r.newSession(r.Agent, workspace.Workspace{}, SessionOptions{})
	s.assemble(journal.Scratch(func(event.Event) {}))
	return s
}

// PreviewTurn returns the turn that a new session would have. It starts the recipe's
// MCP servers to ask them, and stores nothing.
func (r *Runtime) PreviewTurn(ctx context.Context, opts SessionOptions) (*feature.Turn, error) {
	s, err := r.newRootSession(opts)
	if err != nil {
		return nil, err
	}
	s.assemble(journal.Scratch(func(event.Event) {}))
	s.buildFeatures()
	if err := s.Servers.StartAll(ctx); err != nil {
		return nil, errors.Join(err, s.closeFeatures())
	}
	turn := s.survey(ctx)
	return turn, errors.Join(context.Cause(ctx), s.closeFeatures())
}

func (r *Runtime) newRootSession(opts SessionOptions) (*Session, error) {
	w, err := opts.FindWorkspace()
	if err != nil {
		return nil, err
	}
	err = permissions.CheckRestriction(opts.Restriction, r.Agent.Recipe, func(each rule.Rule) error {
		_, err := r.Agent.CheckRule(each, nil)
		return err
	})
	if err != nil {
		return nil, mark.As(err, ErrRecipe)
	}
	return r.newSession(r.Agent, w, opts), nil
}

// A session comes about in three steps: newSession, so that a journal can be folded
// into it; assemble, once it has that journal; and open.

func (r *Runtime) newSession(a *Agent, w workspace.Workspace, opts SessionOptions) *Session {
	parts := feature.Parts{Workspace: w, State: fold.New(model.NewEncoder)}
	return &Session{Parts: parts, runtime: r, agent: a, opts: opts, closed: make(chan struct{}), turnSlot: make(chan struct{}, 1)}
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

// apply folds in an event. A resumed session's stored events come before it has an observer.
func (s *Session) apply(e event.Event) {
	s.State.Apply(e)
	if s.observer.OnEvent != nil {
		s.observer.OnEvent(e)
	}
}

// assemble makes the session's parts. It does no I/O.
func (s *Session) assemble(log *journal.Log) {
	a := s.agent
	s.Recipe, s.Log, s.Warn, s.Tighten = a.Recipe, log, s.warnOnce, s.tighten

	s.permissions = &permissions.Permissions{
		Recipe: a.Recipe, State: s.State, Restriction: s.opts.Restriction, Hidden: s.opts.Hidden,
		Bind: func(preset rule.Preset, parent *rule.Set, more ...rule.Rule) *rule.Set {
			return a.Rules(s.Workspace, preset, parent, more...)
		},
	}
	s.Rules = s.permissions.Rules

	limits, _ := a.Recipe.Tighten(s.opts.Restriction.Budget) // the recipe may have gone lower since
	s.Model = &model.Sender{Endpoint: a.model, Log: log, State: s.State, Budget: budget.Budget{Limits: limits, State: s.State}}

	s.guests = &guest.Session{ID: log.ID(), Rules: s.Rules, State: s.State, Store: s.runtime.Journal, Log: s.opts.OnLog, Warn: s.Warn}
	var hooks []hook.Hook
	for _, g := range a.Guests {
		hooks = append(hooks, s.guests.Hook(g))
	}
	s.Hooks = hook.NewChain(hooks, log, s.State)
	s.guests.Hooks = s.Hooks

	if s.parent != nil {
		s.permissions.Parent = s.parent.permissions
		s.Model.Budget.Parent = &s.parent.Model.Budget
		s.Hooks.Inherit(s.parent.Hooks)
	}
}

// open journals a session's opening events, and starts its features. If it fails,
// the session is let go.
func (s *Session) open(ctx context.Context, opening ...event.Data) (err error) {
	s.life, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			s.end(journal.ErrClosed)
			_, _ = s.closeFeatures(), s.Log.Close() // err says what went wrong
		}
	}()
	if s.parent == nil {
		s.prepareWorkspace()
	}
	if s.runtime.Observe != nil {
		s.observer = s.runtime.Observe(s.ID(), s.State.Header())
	}
	if err := s.Log.Append(opening...); err != nil {
		return err
	}
	s.buildFeatures()
	s.guests.Propose, s.guests.OnRun = s.Memory.ProposeFor, s.observer.OnGuestRun
	s.Loop = &loop.Loop{Parts: s.Parts, NewTurn: s.NewTurn, OnText: s.opts.OnText, OnTakeUp: s.observer.OnTakeUp, OnLetGo: s.observer.OnLetGo}

	if _, err := s.Hooks.Fire(ctx, abi.Hook{Event: abi.SessionStart}); err != nil {
		return err
	}
	if err := s.Log.Flush(); err != nil {
		return err
	}
	for _, f := range s.features {
		if f.Start == nil {
			continue
		}
		if err := f.Start(s.life); err != nil {
			return err
		}
	}
	return nil
}

// prepareWorkspace gives a session its /tmp, and stand-ins for secret files. A
// sub-agent has its parent's.
func (s *Session) prepareWorkspace() {
	places, w := s.runtime.Dirs, &s.Workspace
	erase.Idle(places, s.ID())
	w.Temp, _ = workspace.Real(filepath.Join(places.Session(s.ID()), "tmp")) // without it, each command has its own
	w.DotFiles = new(workspace.DotFiles)
	secrets := dotenv.NewKeeper(*w, filepath.Join(places.Cache, "secret-files"), func(path string) bool { return s.Rules().OpensSecret(path) })
	w.Secrets, s.Hooks.Mask = secrets, secrets.Mask
	s.permissions.Rebind()
}

// setup binds no rules unless it must, since that follows the links of every path.
func (s *Session) setup() event.Setup {
	if s.parent != nil || s.State.Controls().Planning {
		return s.agent.Setup(s.Rules())
	}
	return s.agent.Setup(rule.NewSet(s.Workspace, s.Recipe.Policies.Lower(s.Preset()), s.Recipe.Shell.External, nil))
}

// setupWithTerms is setup with all that a later resume is held to.
func (s *Session) setupWithTerms(flags event.Flags) event.Setup {
	w := s.Workspace
	terms := &event.Terms{
		Version: event.TermsVersion, Workspace: event.Path(w.Root), Dir: event.Path(w.Dir), FolderID: workspace.FolderID(w.Root),
		Flags: flags, Limits: s.agent.Limits(),
	}
	terms.Limits.Rules = nil
	if s.opts.Tenant != "" {
		terms.HidesPaths = len(s.opts.Hidden) > 0
	} else {
		for _, path := range s.opts.Hidden {
			terms.Hidden = append(terms.Hidden, event.Path(path))
		}
	}
	s.runtime.resumer.Vouch(*terms)
	setup := s.setup()
	setup.Terms = terms
	return setup
}
