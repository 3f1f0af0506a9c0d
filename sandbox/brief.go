package sandbox

import (
	"sync"

	"github.com/bridle/bridle/sandbox/internal/call"
	"github.com/bridle/bridle/sandbox/internal/native"
)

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
