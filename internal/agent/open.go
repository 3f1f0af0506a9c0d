package agent

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/resume"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/control/permissions"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/loop"
	"github.com/bridle/bridle/internal/loop/feature"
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
	if len(s.Recipe.Servers) > 0 {
		temp, err := os.MkdirTemp("", "bridle-preview-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(temp)
		s.Workspace.Temp = workspace.Follow("/", temp)
		s.keepSecrets()
	}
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
