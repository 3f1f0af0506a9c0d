// Package mcp offers the tools of MCP servers to the gate.
//
// A server is not relied on to behave. Every wait for it has a limit, as has
// all that it sends. One that hangs, crashes or floods fails the call in flight,
// is stopped with its children, and is started again for the next call.
//
// A [Server] lasts through restarts, and has one conn at a time, over a process
// (stdio.go) or a URL (http.go). tool.go makes the gate's tools of its list.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/recipe"
)

const (
	defaultTimeout      = 2 * time.Minute
	defaultStartTimeout = 30 * time.Second
	// relistTimeout is how long a turn waits for a list of tools that has changed.
	relistTimeout = 5 * time.Second
	// After a failed start, the pause before the next doubles between these.
	firstPause, longestPause = 2 * time.Second, 5 * time.Minute
)

var errClosed = errors.New("it has been closed")

// Options say where a server runs.
type Options struct {
	// Dir is the working folder of a server that is a command.
	Dir string
	// Withheld are variables that the server gets only if its env names them.
	Withheld []string
	// OnChange, if set, says that Tools may have a new answer. It must return at once.
	OnChange func()
	// Lasting, if set, is told of a server's process, and then of its end.
	Lasting func(call, tool string, args json.RawMessage, shields func(path string) bool) (ended func())
}

// Server is one MCP server, through all its restarts. It is safe for concurrent use.
type Server struct {
	spec  recipe.Server
	opts  Options
	life  context.Context
	close context.CancelCauseFunc
	// running counts the starts under way, and the connections not yet cleaned up.
	running sync.WaitGroup
	first   *start

	mu       sync.Mutex
	latest   *start
	pause    time.Duration
	tools    []*gate.Tool
	warnings []string
	// warned holds the latest warnings, which a restart need not repeat.
	warned map[string]bool
}

// start is one attempt to connect. Its other fields are set before done is closed.
type start struct {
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
	s.first = s.current()
	return s
}

// Name returns the server's name in the recipe.
func (s *Server) Name() string { return s.spec.Name }

// Started waits for the first start, and says why it failed, if it did.
func (s *Server) Started(ctx context.Context) error {
	if _, err := s.first.wait(ctx); err != nil {
		return fmt.Errorf("the MCP server %q did not start: %w", s.spec.Name, err)
	}
	return nil
}

// Tools returns the server's tools as they are now, and the warnings that it has
// not returned before. It waits for the first start, but for no later one.
func (s *Server) Tools(ctx context.Context) (tools []*gate.Tool, warnings []string) {
	_, _ = s.first.wait(ctx) // a failure is among the warnings
	if st := s.current(); st.finished() && st.err == nil && st.conn.changed.Swap(false) {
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

// current returns the latest start, after beginning a new one if that is due.
func (s *Server) current() *start {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := s.latest; s.life.Err() == nil && (last == nil || last.expired()) {
		next := &start{done: make(chan struct{})}
		s.latest = next
		s.running.Go(func() { s.run(last, next) })
	}
	return s.latest
}

// run makes one start, and lasts as long as its connection.
func (s *Server) run(last, st *start) {
	if last != nil && last.err == nil {
		<-last.conn.gone // it may hold a port or a lock that its successor needs
	}
	c, listed, err := connect(s.life, s.spec, s.opts)
	tools, problems := s.adopt(listed)

	s.mu.Lock()
	differs := last != nil && !sameTools(s.tools, tools)
	st.conn, st.err, s.tools = c, err, tools
	if err == nil {
		s.pause = 0
	} else {
		s.pause = min(max(2*s.pause, firstPause), longestPause)
		st.retryAt = time.Now().Add(s.pause)
		problems = []string{"its tools are left out, as it did not start: " + err.Error()}
	}
	s.warn(problems...)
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
	c, err := s.current().wait(ctx)
	if err != nil || c.fit() {
		return c, err
	}
	return s.current().wait(ctx)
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

// expired reports whether it is time for another start.
func (st *start) expired() bool {
	switch {
	case !st.finished():
		return false
	case st.err != nil:
		return time.Now().After(st.retryAt)
	}
	return st.conn.life.Err() != nil
}
