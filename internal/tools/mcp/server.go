// Package mcp offers the tools of MCP servers to the gate.
//
// A server is not relied on to behave. Every wait for it has a limit, as has
// all that it sends. One that hangs, crashes or floods fails the call in flight,
// is stopped with its children, and is started again for the next call.
//
// A [Server] lasts through restarts, and has one conn at a time, over a process
// (stdio.go) or a URL (http.go). confine.go puts the process in the OS sandbox, and
// tool.go makes the gate's tools of its list.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/tools/shell"
)

const (
	defaultTimeout      = 2 * time.Minute
	defaultStartTimeout = 30 * time.Second
	// relistTimeout is how long a turn waits for a list of tools that has changed.
	relistTimeout = 5 * time.Second
	// After a failed start, the pause before the next doubles between these.
	firstPause, longestPause = 2 * time.Second, 5 * time.Minute
)

var (
	errClosed   = errors.New("it has been closed")
	errOutdated = errors.New("it was stopped, because the session's permissions changed, or a change beside it was not approved")
)

// Options say what a session gives its servers.
type Options struct {
	// Rules returns the session's rules as they are now.
	Rules func() *rule.Set
	// Shell is what the session's jobs get. A server gets a withheld variable if its env names it.
	Shell shell.Options
	// CanAsk says that the session has approvers.
	CanAsk bool
	// OnChange, if set, says that Tools may have a new answer. It must return at once.
	OnChange func()
}

// Server is one MCP server, through all its restarts. It is safe for concurrent use.
type Server struct {
	spec  recipe.Server
	opts  Options
	life  context.Context
	close context.CancelCauseFunc
	// running counts the starts under way, and the connections not yet cleaned up.
	running sync.WaitGroup

	mu       sync.Mutex
	latest   *start
	pause    time.Duration
	tools    []*gate.Tool
	warnings []string
	// warned holds the latest warnings, which a restart need not repeat.
	warned map[string]bool
}

// start is one attempt to connect.
type start struct {
	launch
	// awaited says that a turn waits for it, since that would otherwise lack the server's tools.
	awaited bool
	// life is cancelled to replace it. gone is closed once nothing is left of it, or of those before it.
	life context.Context
	stop context.CancelCauseFunc
	gone chan struct{}

	// The rest is set before done is closed.
	done    chan struct{}
	conn    *conn
	err     error
	retryAt time.Time
}

// Start returns at once, and connects in the background.
func Start(spec recipe.Server, opts Options) *Server {
	spec.Timeout = cmp.Or(spec.Timeout, defaultTimeout)
	spec.StartTimeout = cmp.Or(spec.StartTimeout, defaultStartTimeout)
	if opts.OnChange == nil {
		opts.OnChange = func() {}
	}
	s := &Server{spec: spec, opts: opts}
	s.life, s.close = context.WithCancelCause(context.Background())
	s.current(false)
	return s
}

// Name returns the server's name in the recipe.
func (s *Server) Name() string { return s.spec.Name }

// Started waits for the start under way, and says why it failed, if it did.
func (s *Server) Started(ctx context.Context) error {
	if _, err := s.ready(ctx); err != nil {
		return fmt.Errorf("the MCP server %q did not start: %w", s.spec.Name, err)
	}
	return nil
}

// Await waits for a start without which a turn would lack the server's tools. Meanwhile,
// the session's approvers can be asked about the server's connections.
func (s *Server) Await(ctx context.Context) {
	if st := s.current(true); st.awaited && !st.finished() {
		_, _ = s.ready(ctx) // a failure is among the warnings
	}
}

// Tools returns the server's tools as they are now, and the warnings that it has not returned
// before. It waits for the same starts as [Server.Await], but nobody is asked anything for it.
func (s *Server) Tools(ctx context.Context) (tools []*gate.Tool, warnings []string) {
	st := s.current(false)
	for st.awaited && !st.finished() && ctx.Err() == nil {
		_, _ = st.wait(ctx) // a failure is among the warnings
		st = s.current(false)
	}
	if st.finished() && st.err == nil && st.conn.changed.Swap(false) {
		s.relist(ctx, st.conn)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	warnings, s.warnings = s.warnings, nil
	return s.tools, warnings
}

// Close fails the calls in flight, and returns when the server and its children
// are gone.
func (s *Server) Close() error {
	s.mu.Lock()
	s.close(errClosed)
	s.mu.Unlock()
	s.running.Wait()
	return nil
}

// Tighten restarts a server that has more than the rules now give, and returns when that process is gone.
// So it does with a confined one that can write: a protected file that was replaced has lost its mount.
func (s *Server) Tighten() {
	s.mu.Lock()
	last := s.latest
	now := standingOf(s.spec, s.opts.Rules())
	outdated := now != last.standing || now.confined && now.writes
	if outdated {
		last.stop(errOutdated)
	}
	s.mu.Unlock()
	if outdated {
		s.current(false)
		<-last.gone
	}
}

// current returns the latest start, after beginning a new one if that is due.
// Asking says that the caller will wait for it, and can be asked.
func (s *Server) current(asking bool) *start {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, rules := s.latest, s.opts.Rules()
	if s.life.Err() != nil {
		return last
	}
	// A start that has failed may do better with other rules, or with somebody to ask.
	hopeful := last == nil || last.outdated(rules) || asking && s.opts.CanAsk && last.failed() && last.audience.missed()
	if !hopeful && !last.expired() {
		return last
	}
	next := &start{
		launch:  launch{spec: s.spec, opts: s.opts, rules: rules, standing: standingOf(s.spec, rules)},
		awaited: hopeful && len(s.tools) == 0, done: make(chan struct{}), gone: make(chan struct{}),
	}
	next.life, next.stop = context.WithCancelCause(s.life)
	if last != nil {
		last.stop(errOutdated)
	}
	s.latest = next
	s.running.Go(func() { s.run(last, next) })
	return next
}

// run makes one start, and lasts as long as its connection.
func (s *Server) run(last, st *start) {
	defer close(st.gone)
	if last != nil {
		<-last.gone // it may hold a port or a lock that its successor needs
	}
	c, listed, err := connect(st.life, &st.launch)
	tools, problems := s.adopt(listed)

	s.mu.Lock()
	differs := last != nil && !sameTools(s.tools, tools)
	st.conn, st.err = c, err
	switch {
	case err == nil:
		s.tools, s.pause = tools, 0
		s.warn(append(problems, c.warnings...)...)
	case st.life.Err() == nil:
		s.tools, s.pause = nil, min(max(2*s.pause, firstPause), longestPause)
		st.retryAt = time.Now().Add(s.pause)
		s.warn("its tools are left out, as it did not start: " + err.Error())
	}
	s.mu.Unlock()

	close(st.done)
	if err == nil {
		if differs || c.changed.Load() {
			s.opts.OnChange()
		}
		<-c.gone
	}
}

func (s *Server) relist(ctx context.Context, c *conn) {
	bounded, cancel := context.WithTimeout(ctx, relistTimeout)
	defer cancel()
	listed, err := c.list(bounded)
	tools, problems := s.adopt(listed)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
		s.tools = tools
		s.warn(problems...)
		s.opts.OnChange() // for whoever asked while the list was on its way
	case ctx.Err() != nil:
		c.changed.Store(true)
	default:
		s.warn("it keeps its earlier tools, as it did not list the new ones: " + err.Error())
	}
}

// warn takes all that is wrong now, and queues what is new. The caller holds mu.
func (s *Server) warn(problems ...string) {
	warned := map[string]bool{}
	for _, problem := range problems {
		if !s.warned[problem] && !warned[problem] && s.life.Err() == nil {
			s.warnings = append(s.warnings, fmt.Sprintf("%s: MCP server %q: %s", s.spec.Origin, s.spec.Name, problem))
		}
		warned[problem] = true
	}
	s.warned = warned
}

// connection returns a connection that can take a call.
func (s *Server) connection(ctx context.Context) (*conn, error) {
	c, err := s.ready(ctx)
	if err != nil || c.fit() {
		return c, err
	}
	return s.ready(ctx)
}

// ready waits for the latest start, as somebody who can be asked. If that start is replaced,
// or fails for a connection that came before anybody waited, it waits for the next.
func (s *Server) ready(ctx context.Context) (*conn, error) {
	for retried := false; ; {
		st := s.current(true)
		done := st.audience.join(ctx)
		c, err := st.wait(ctx)
		done()
		switch {
		case ctx.Err() != nil, s.life.Err() != nil:
		case st.life.Err() != nil:
			continue
		case err != nil && !retried && s.opts.CanAsk && st.audience.missed():
			retried = true
			continue
		}
		return c, err
	}
}

func (st *start) wait(ctx context.Context) (*conn, error) {
	select {
	case <-st.done:
		return st.conn, st.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (st *start) finished() bool {
	select {
	case <-st.done:
		return true
	default:
		return false
	}
}

func (st *start) failed() bool { return st.finished() && st.err != nil }

// outdated reports whether the server should start again under other rules. One that works
// keeps its state through a new allow rule, unless it has been found to lack something.
func (st *start) outdated(rules *rule.Set) bool {
	if st.life.Err() != nil || standingOf(st.spec, rules) != st.standing {
		return true
	}
	wanting := st.standing.confined && st.finished() && (st.err != nil || st.conn.lacking.Load())
	return wanting && openings(rules) != openings(st.rules)
}

// expired reports whether it is time for another start under the same rules.
func (st *start) expired() bool {
	switch {
	case !st.finished():
		return false
	case st.err != nil:
		return time.Now().After(st.retryAt) && !st.audience.declined()
	}
	return st.conn.life.Err() != nil
}
