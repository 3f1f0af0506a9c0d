package sandbox

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/bridle/bridle/sandbox/internal/call"
	"github.com/bridle/bridle/sandbox/internal/meter"
	"github.com/bridle/bridle/sandbox/internal/native"
	"github.com/bridle/bridle/sandbox/internal/plugin"
)

// initTime is added to the time limit while a language's runtime starts and
// the guest handles its init message.
const initTime = 2 * time.Second

// A runner answers each message from the state that init left: by going back
// to a snapshot ([native.Pool]), or by getting there again ([replayer]).
type runner interface {
	Send(c *call.Call, message []byte) ([]byte, error)
	Close()
}

// An instance keeps its state from one message to the next.
type instance interface {
	runner
	Invoke(c *call.Call, export string) error
}

// start initializes a guest, and returns its runner and its reply to the init message.
func (p *program) start(ctx context.Context, spec Spec, limits call.Limits, brief bool) (runner, []byte, error) {
	if p.info.Memory > limits.Memory {
		return nil, nil, call.TooLarge("memory", limits.Memory)
	}
	r, err := p.newReplayer(spec, limits)
	if err != nil {
		return nil, nil, err
	}
	in, err := r.instantiate()
	if err != nil {
		return nil, nil, err
	}
	c := call.New(ctx, nil, limits, call.Host{})
	c.SetHost(r.record(c, spec.Host))
	var reply []byte
	err = p.boot(c, in, initTime)
	if err == nil {
		reply, err = in.Send(c, spec.Init)
	}
	if in, ok := in.(*native.Instance); ok && err == nil && p.info.Restorable {
		if brief {
			return &briefRunner{replayer: r, world: c.World, first: in}, reply, nil
		}
		return p.native.NewPool(in, c), reply, nil
	}
	in.Close()
	return r, reply, err
}

// boot runs a module's start section, and then starts its language's runtime
// with extra time.
func (p *program) boot(c *call.Call, in instance, extra time.Duration) error {
	if _, ok := p.info.Exports[meter.Start]; ok {
		if err := in.Invoke(c, meter.Start); err != nil {
			return err
		}
	}
	c.Limits.Time += extra
	if _, ok := p.info.Exports["hs_init"]; ok && p.plugin != nil {
		return nil // the Extism SDK starts Haskell's runtime itself
	}
	for _, export := range []string{"_initialize", "__wasm_call_ctors"} {
		if _, ok := p.info.Exports[export]; ok {
			return in.Invoke(c, export)
		}
	}
	return nil
}

// A replayer makes a new instance for each call, and takes it through init
// with the replies that the host gave the first time. Guests are
// deterministic, so it arrives at the same state.
type replayer struct {
	program     *program
	instantiate func() (instance, error)
	takesInit   bool
	init        []byte
	replies     [][]byte
}

func (p *program) newReplayer(spec Spec, limits call.Limits) (*replayer, error) {
	r := &replayer{program: p, takesInit: true, init: bytes.Clone(spec.Init)}
	if p.native != nil {
		if len(spec.Tools) > 0 {
			return nil, errors.New("only an Extism plugin can have its exports declared as tools; this guest lists its own")
		}
		r.instantiate = func() (instance, error) { return p.native.Instantiate(limits.Memory) }
		return r, nil
	}
	var tools []plugin.Tool
	for _, tool := range spec.Tools {
		tools = append(tools, plugin.Tool(tool))
	}
	form, err := plugin.FormOf(p.info, tools)
	config := maps.Clone(spec.Config)
	r.takesInit = form.TakesInit()
	r.instantiate = func() (instance, error) { return p.plugin.Instantiate(limits.Memory, config, form) }
	return r, err
}

// record returns a host that keeps each reply of another.
func (r *replayer) record(c *call.Call, host Host) call.Host {
	if host.Call == nil {
		return call.Host(host)
	}
	var size int64
	return call.Host{Log: host.Log, Call: func(ctx context.Context, request []byte) []byte {
		reply := host.Call(ctx, request)
		size += int64(len(reply))
		if size > c.Limits.Memory {
			c.Stop(call.TooLarge("memory", c.Limits.Memory))
		}
		r.replies = append(r.replies, bytes.Clone(reply))
		return reply
	}}
}

func (r *replayer) Send(c *call.Call, message []byte) ([]byte, error) {
	in, err := r.replay(c, 0)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return in.Send(c, message)
}

// replay returns a new instance as init leaves it.
func (r *replayer) replay(c *call.Call, extra time.Duration) (instance, error) {
	in, err := r.instantiate()
	if err != nil {
		return nil, err
	}
	replies := r.replies
	host := c.SetHost(call.Host{Call: func(context.Context, []byte) (reply []byte) {
		if len(replies) == 0 {
			return []byte(call.Refusal)
		}
		reply, replies = replies[0], replies[1:]
		return reply
	}})
	err = r.program.boot(c, in, extra)
	if err == nil && r.takesInit {
		_, err = in.Send(c, r.init)
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	c.SetHost(host)
	return in, nil
}

func (r *replayer) Close() {}

// A briefRunner takes no snapshot until it is called twice. The first call uses up
// the instance that handled init. The second replays init, and makes the pool.
type briefRunner struct {
	replayer *replayer
	world    call.World

	mu    sync.Mutex
	first instance // nil once it is taken
	pool  *native.Pool
}

func (g *briefRunner) Send(c *call.Call, message []byte) ([]byte, error) {
	first, pool, err := g.next(c)
	switch {
	case err != nil:
		return nil, err
	case first == nil:
		return pool.Send(c, message)
	}
	defer first.Close()
	c.World = g.world
	return first.Send(c, message)
}

// next returns the first instance, or else the pool.
func (g *briefRunner) next(c *call.Call) (first instance, _ *native.Pool, _ error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	first, g.first = g.first, nil
	if first != nil || g.pool != nil {
		return first, g.pool, nil
	}
	// Init has its own limits, and takes none of this call's time.
	init := c.Sibling()
	in, err := g.replayer.replay(init, initTime)
	if err != nil {
		return nil, nil, err
	}
	g.pool = g.replayer.program.native.NewPool(in.(*native.Instance), init)
	return nil, g.pool, nil
}

func (g *briefRunner) Close() {
	if g.first != nil {
		g.first.Close()
	}
	if g.pool != nil {
		g.pool.Close()
	}
}
