package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync"
)

// Options configure an [Engine].
type Options struct {
	// CacheDir keeps compiled code for later processes. It holds native code,
	// so put it where nothing untrusted can write. If it is empty, damaged or
	// cannot be written, modules are compiled anew.
	CacheDir string
	// OnCompile, if not nil, is told a guest's name when its module is not in
	// the cache, so that loading will take seconds. It runs on its own goroutine.
	OnCompile func(name string)
	// Brief suits a process that calls each guest about once, and then exits.
	// Loading is quicker, and a guest's second call is slower. The limits are the
	// same, and every call still starts from the state that init left.
	Brief bool
}

// Engine compiles modules and loads guests. It is safe for concurrent use.
type Engine struct {
	opts Options

	mu     sync.Mutex
	builds map[identity]*build // nil once closed
	guests map[*Guest]bool
}

// An identity tells modules apart, in an engine and in its cache.
type identity struct {
	digest   [sha256.Size]byte
	embedded bool
}

func identify(spec Spec) identity {
	if spec.Digest == [sha256.Size]byte{} {
		spec.Digest = sha256.Sum256(spec.Wasm)
	}
	return identity{spec.Digest, spec.Embedded}
}

// A build is a compilation, which all guests of the same module share.
type build struct {
	done    chan struct{}
	program *program
	err     error
}

var errEngineClosed = errors.New("the engine has been closed")

// NewEngine returns an engine. It does no work until the first [Engine.Load].
func NewEngine(opts Options) *Engine {
	return &Engine{opts: opts, builds: map[identity]*build{}, guests: map[*Guest]bool{}}
}

// Load inspects and compiles a module, unless the engine or its cache has it
// already, and sends the guest its init message. If ctx ends first, Load
// returns, and compiling goes on for a later Load.
func (e *Engine) Load(ctx context.Context, spec Spec) (*Guest, error) {
	g, err := e.load(ctx, spec)
	if err != nil {
		return nil, nameGuest(spec.Name, err)
	}
	return g, nil
}

func (e *Engine) load(ctx context.Context, spec Spec) (*Guest, error) {
	limits, err := spec.Limits.resolve()
	if err != nil {
		return nil, err
	}
	program, err := e.program(ctx, spec)
	if err != nil {
		return nil, err
	}
	r, reply, err := program.start(ctx, spec, limits, e.opts.Brief)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.builds == nil {
		r.Close()
		return nil, errEngineClosed
	}
	g := &Guest{
		engine: e, name: spec.Name, limits: limits, runner: r, initReply: reply,
		slots: make(chan struct{}, maxParallel), closed: make(chan struct{}),
	}
	e.guests[g] = true
	return g, nil
}

func (e *Engine) program(ctx context.Context, spec Spec) (*program, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	id := identify(spec)
	e.mu.Lock()
	if e.builds == nil {
		e.mu.Unlock()
		return nil, errEngineClosed
	}
	b := e.builds[id]
	if b == nil {
		b = &build{done: make(chan struct{})}
		e.builds[id] = b
		go func() {
			defer close(b.done)
			b.program, b.err = prepare(e.opts, spec, id)
		}()
	}
	e.mu.Unlock()
	select {
	case <-b.done:
		return b.program, b.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (e *Engine) forget(g *Guest) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.guests, g)
}

// Close closes every guest of the engine, and lets go of their compiled code.
func (e *Engine) Close() error {
	e.mu.Lock()
	guests := e.guests
	e.builds, e.guests = nil, nil
	e.mu.Unlock()
	for g := range guests {
		g.Close()
	}
	return nil
}
