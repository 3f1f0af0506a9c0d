package agent

import (
	"context"
	"path/filepath"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/erase"
	"github.com/bridle/bridle/internal/confine/checkpoint"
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
			s.closeWorkspace()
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

// prepareWorkspace gives a session its /tmp, its tree, its checkpoints, and stand-ins for secret files. A
// sub-agent has its parent's.
func (s *Session) prepareWorkspace() {
	places, w := s.runtime.Dirs, &s.Workspace
	erase.Idle(places, s.ID())
	w.Temp, _ = workspace.Real(filepath.Join(places.Session(s.ID()), "tmp")) // without it, each command has its own
	if !w.None {
		w.Tree = s.runtime.trees.Open(w.Root, checkpoint.OwnFolders(places)...)
		stored := s.State.Start().Workspace != ""
		s.checkpoints = s.runtime.checkpoints.Open(w.Root, s.ID(), stored, s.State.StandingTurn)
	}
	s.keepSecrets()
}

// keepSecrets gives the workspace's secret files their stand-ins.
func (s *Session) keepSecrets() {
	w := &s.Workspace
	secrets := dotenv.NewKeeper(*w, filepath.Join(s.runtime.Dirs.Cache, "secret-files"), func(path string) bool { return s.Rules().OpensSecret(path) })
	w.Secrets, s.Hooks.Mask = secrets, secrets.Mask
	s.permissions.Rebind()
}

// closeWorkspace lets go of what prepareWorkspace opened.
func (s *Session) closeWorkspace() {
	if s.parent == nil && s.Workspace.Tree != nil {
		_ = s.checkpoints.Close() // all that it stores is committed
		s.Workspace.Tree.Close()
	}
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
