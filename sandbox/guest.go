package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/bridle/bridle/sandbox/internal/call"
)

const (
	// maxParallel calls of one guest run at once, and further ones wait. A
	// nested call must not wait, perhaps for its own caller, so those have the
	// rest of maxInstances to themselves.
	maxParallel  = 32
	maxInstances = 64
	maxNesting   = 8
)

// Guest is a module that has handled its init message. It is safe for concurrent use.
type Guest struct {
	engine    *Engine
	name      string
	limits    call.Limits
	initReply []byte
	slots     chan struct{}
	closed    chan struct{}

	mu      sync.Mutex
	runner  runner // nil once released
	running int
	closing bool
}

// InitReply returns the guest's reply to its init message.
func (g *Guest) InitReply() []byte { return bytes.Clone(g.initReply) }

// Call gives the guest one message, and returns its reply, unexamined. The
// guest starts from the state that init left, whatever earlier calls did.
//
// Every error names the guest. It is a [*LimitError] if the guest was stopped
// at a limit, and wraps the context's error if that ended first.
func (g *Guest) Call(ctx context.Context, message []byte, host Host) ([]byte, error) {
	reply, err := g.call(ctx, message, host)
	if err != nil {
		return nil, nameGuest(g.name, err)
	}
	return reply, nil
}

// depthKey counts, in a context, the guests that are waiting for the host.
type depthKey struct{}

func (g *Guest) call(ctx context.Context, message []byte, host Host) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	depth, _ := ctx.Value(depthKey{}).(int)
	if depth >= maxNesting {
		return nil, &call.LimitError{Limit: "nesting", Max: fmt.Sprint(maxNesting, " calls")}
	}
	if depth == 0 {
		select {
		case g.slots <- struct{}{}:
			defer func() { <-g.slots }()
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-g.closed:
			return nil, call.ErrClosed
		}
	}
	r, err := g.enter()
	if err != nil {
		return nil, err
	}
	defer g.leave()
	return r.Send(call.New(context.WithValue(ctx, depthKey{}, depth+1), g.closed, g.limits, call.Host(host)), message)
}

func (g *Guest) enter() (runner, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.closing:
		return nil, call.ErrClosed
	case g.running == maxInstances:
		return nil, &call.LimitError{Limit: "instances", Max: fmt.Sprint(maxInstances, " calls at once")}
	}
	g.running++
	return g.runner, nil
}

func (g *Guest) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
	g.releaseIfIdle()
}

// Close ends the guest's calls and releases its memory. It does not wait: a
// call that is in [Host.Call] fails when that returns.
func (g *Guest) Close() error {
	g.engine.forget(g)
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closing {
		g.closing = true
		close(g.closed)
		g.releaseIfIdle()
	}
	return nil
}

func (g *Guest) releaseIfIdle() {
	if g.closing && g.running == 0 {
		g.runner.Close()
		g.runner = nil
	}
}
