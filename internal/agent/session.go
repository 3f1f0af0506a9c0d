package agent

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/confine/checkpoint"
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/control/changes"
	"github.com/bridle/bridle/internal/control/permissions"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/loop"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/tools/files"
	"github.com/bridle/bridle/internal/tools/mcp"
	"github.com/bridle/bridle/internal/tools/network"
	"github.com/bridle/bridle/internal/workspace"
)

// SessionOptions configure a [Session]. Package host describes them.
type SessionOptions struct {
	Dir, Workspace    string
	Tenant, Principal string
	Restriction       event.Restriction
	Hidden            []string
	KeepTurn          bool
	Approvers         []Approver
	Asker             Asker

	OnEvent, OnAgentEvent func(event.Event)
	OnText                func(delta string)
	OnLog                 func(guest, text string)
	OnProgress            func(callID, text string)
	OnFileChange          func(session, callID string, change files.Change)
	OnToolsChange         func()
}

// FindWorkspace returns the workspace of a new session.
func (o SessionOptions) FindWorkspace() (workspace.Workspace, error) {
	switch {
	case o.Workspace == "":
		return workspace.Find(o.Dir)
	case o.Dir == "":
		return workspace.At(o.Workspace, o.Workspace)
	}
	return workspace.At(o.Workspace, o.Dir)
}

// Observer measures one session. Package host describes it.
type Observer struct {
	OnEvent    func(event.Event)
	OnGuestRun func(guest.Run)
	OnTakeUp   func(turn int)
	OnLetGo    func()
}

// Session is one open conversation. It is safe for concurrent use. Work on its parts
// and features goes through [Session.Do], so that Close can cancel and wait for it.
type Session struct {
	feature.Parts
	Loop *loop.Loop
	// These are the features that an application can reach.
	Memory  *memory.Session
	Servers *mcp.Servers
	Changer permissions.Changer
	Changes *changes.Watcher
	Ports   *network.Ports

	runtime *Runtime
	agent   *Agent
	// parent is nil but for a sub-agent.
	parent      *Session
	opts        SessionOptions
	observer    Observer
	permissions *permissions.Permissions
	guests      *guest.Session
	network     *network.Network
	// checkpoints is nil for a sub-agent, and where there is no workspace.
	checkpoints *checkpoint.Session
	features    []feature.Feature
	toolbox     toolbox
	// warned holds the notices that have been given, and children each *Session at work for this one.
	warned, children sync.Map

	// life ends, with the cause ErrClosed, when Close is called.
	life context.Context
	end  context.CancelCauseFunc
	// closed is closed when the first call of Close returns.
	closed chan struct{}
	// turnSlot is filled by the running turn. Follow-ups queue for it in order.
	turnSlot chan struct{}

	// mu keeps work from joining busy once life has ended.
	mu   sync.Mutex
	busy sync.WaitGroup
}

// ID returns the session's ID.
func (s *Session) ID() string { return s.Log.ID() }

// AgentName is empty but for a sub-agent.
func (s *Session) AgentName() string { return s.agent.Name }

// Preset returns what holds outside plan mode.
func (s *Session) Preset() rule.Preset { return s.permissions.Preset() }

// Options returns those of the session, with what it has kept from its journal.
func (s *Session) Options() SessionOptions { return s.opts }

// root returns the topmost of the session's parents, or the session itself.
func (s *Session) root() *Session {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

// Do runs work that Close will cancel and wait for. The loss of the session cancels it too.
func (s *Session) Do(ctx context.Context, work func(context.Context) error) error {
	if !s.enter() {
		return journal.ErrClosed
	}
	defer s.busy.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	held := s.Log.Life()
	defer context.AfterFunc(s.life, func() { cancel(journal.ErrClosed) })()
	defer context.AfterFunc(held, func() { cancel(context.Cause(held)) })()
	return work(ctx)
}

// enter adds one to busy, unless the session is closed.
func (s *Session) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return false
	}
	s.busy.Add(1)
	return true
}

// takeTurn is Alone for work that asks the model.
func (s *Session) takeTurn(ctx context.Context, work func(context.Context) error) error {
	if err := s.Model.Ready(); err != nil {
		return mark.As(err, ErrRecipe)
	}
	return s.Alone(ctx, work)
}

// Alone is Do for work that waits for the running turn to end.
func (s *Session) Alone(ctx context.Context, work func(context.Context) error) error {
	return s.Do(ctx, func(ctx context.Context) error {
		select {
		case s.turnSlot <- struct{}{}:
			defer func() { <-s.turnSlot }()
			return work(ctx)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

// Run runs a turn, whose ID may be empty, once those before it have ended.
func (s *Session) Run(ctx context.Context, id, prompt string) (outcome fold.Outcome, err error) {
	if err := feature.CheckInput("prompt", prompt); err != nil {
		return outcome, err
	}
	err = s.takeTurn(ctx, func(ctx context.Context) error {
		s.permissions.Rebind()
		outcome, err = s.Loop.Run(ctx, id, prompt)
		return err
	})
	return outcome, err
}

// Command runs one of the [BuiltInCommands].
func (s *Session) Command(ctx context.Context, name, args string) (reply feature.Reply, err error) {
	var commands []feature.Command
	for _, f := range s.features {
		commands = append(commands, f.Commands...)
	}
	c := commands[slices.IndexFunc(commands, func(c feature.Command) bool { return c.Name == name })]
	run := func(ctx context.Context) error {
		reply, err = c.Run(ctx, args)
		return err
	}
	if c.Waits {
		err = s.takeTurn(ctx, func(ctx context.Context) error { return s.Loop.BetweenTurns(ctx, run) })
	} else {
		err = s.Do(ctx, run)
	}
	return reply, err
}

// warnOnce journals a warning, unless the session, its parents or their sub-agents have had it.
func (s *Session) warnOnce(warning event.Notice) {
	if _, given := s.root().warned.LoadOrStore(warning, true); !given {
		_ = s.Log.Append(warning) // the next append reports a failure
	}
}

// tighten tells the features, and those of the sub-agents at work, that the preset is lower.
// The sub-agents do not wait while this session's jobs end.
func (s *Session) tighten() {
	var children sync.WaitGroup
	defer children.Wait()
	for child := range s.children.Range {
		children.Go(child.(*Session).tighten)
	}
	for _, f := range s.features {
		if f.OnTighten != nil {
			f.OnTighten()
		}
	}
}

// Close cancels whatever is running, waits for it, and lets go of the session.
// A further call only waits for the first.
func (s *Session) Close() error {
	s.mu.Lock()
	first := s.life.Err() == nil
	s.end(journal.ErrClosed)
	s.mu.Unlock()
	if !first {
		<-s.closed
		return nil
	}
	defer close(s.closed)
	// The runtime knows the session to the last, so that it closes the journal only afterwards.
	defer s.runtime.forget(s)
	defer s.closeWorkspace()
	s.busy.Wait()
	return errors.Join(s.closeFeatures(), s.Loop.FireEndHooks(s.life, abi.Hook{Event: abi.SessionEnd}), s.Log.Close())
}

// closeFeatures closes them in the reverse of their order.
func (s *Session) closeFeatures() (err error) {
	for _, f := range slices.Backward(s.features) {
		if f.Close != nil {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}
