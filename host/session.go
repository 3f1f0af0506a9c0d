package host

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/context/compact"
	"github.com/bridle/bridle/internal/context/retrieval"
	"github.com/bridle/bridle/internal/gate/budget"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/workspace"
)

// Session is one conversation, and its journal. Only one process at a time can
// have it open. It is safe for concurrent use.
type Session struct {
	host  *Host
	agent *agent.Agent
	// parent is nil but for a sub-agent.
	parent    *Session
	workspace workspace.Workspace
	opts      SessionOptions

	model       *model.Endpoint
	log         *journal.Log
	state       *fold.State
	hooks       *hook.Chain
	keeper      *compact.Keeper
	budget      budget.Budget
	permissions permissions
	toolbox     toolbox
	observer    Observer
	// searcher is nil if the workspace has no index, and is to get none.
	searcher *retrieval.Searcher
	// warned holds the notices that are given only once.
	warned sync.Map

	// life ends, with the cause ErrClosed, when Close is called.
	life  context.Context
	close context.CancelCauseFunc
	// busy counts the calls that Close must wait for.
	busy sync.WaitGroup
	// closed is made by the first call of Close, and closed when that returns.
	closed chan struct{}
	// turn is held by the running turn. Follow-ups queue for it in order.
	turn chan struct{}
	// leaving says that Handover has been called.
	leaving atomic.Bool

	mu sync.Mutex
	// steerable says that a turn is running and will take another step if asked.
	steerable bool
}

// ID returns the session's ID.
func (s *Session) ID() string { return s.log.ID() }

// root returns the topmost of the session's parents, or the session itself.
func (s *Session) root() *Session {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

// takeTurn is enter for work that must wait for the running turn to end.
func (s *Session) takeTurn(ctx context.Context) (_ context.Context, leave func(), _ error) {
	if err := s.model.Ready(); err != nil {
		return nil, nil, marked{err, ErrRecipe}
	}
	ctx, exit, err := s.enter(ctx)
	if err != nil {
		return nil, nil, err
	}
	select {
	case s.turn <- struct{}{}:
		return ctx, func() {
			<-s.turn
			exit()
		}, nil
	case <-ctx.Done():
		defer exit()
		return nil, nil, context.Cause(ctx)
	}
}

// enter begins a piece of work that Close will cancel and wait for. The loss of
// the session cancels it too.
func (s *Session) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil, nil, ErrClosed
	}
	s.busy.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.life, func() { cancel(ErrClosed) })
	held := s.log.Life()
	unwatch := context.AfterFunc(held, func() { cancel(context.Cause(held)) })
	return ctx, func() {
		stop()
		unwatch()
		cancel(nil)
		s.busy.Done()
	}, nil
}

// Close cancels whatever is running, waits for it, and lets go of the session,
// which can then be resumed. A further call only waits for the first.
func (s *Session) Close() error {
	s.mu.Lock()
	first := s.closed == nil
	if first {
		s.closed = make(chan struct{})
	}
	s.close(ErrClosed)
	s.mu.Unlock()
	if !first {
		<-s.closed
		return nil
	}
	defer close(s.closed)
	// The host knows the session to the last, so that it closes the journal only afterwards.
	defer func() {
		s.host.mu.Lock()
		defer s.host.mu.Unlock()
		delete(s.host.sessions, s)
	}()

	s.busy.Wait()
	s.closeSearcher()
	ctx, _ := s.reach(s.life)
	return errors.Join(s.toolbox.close(), s.farewell(ctx, abi.Hook{Event: abi.SessionEnd}), s.log.Close())
}
