package agent

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"

	"github.com/bridle/bridle/internal/agent/stores"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/sandbox"
)

// Shared is what no recipe shapes, and several runtimes can share.
type Shared struct {
	Dirs dirs.Dirs
	// Stores are empty until a runtime has opened them.
	stores.Stores

	engine *sandbox.Engine
	users  atomic.Int32
}

// share returns a new Shared, or that of opts.Share. The caller must release it.
func share(opts Options) (*Shared, error) {
	if other := opts.Share; other != nil {
		other.mu.Lock()
		defer other.mu.Unlock()
		if other.sessions == nil {
			return nil, mark.As(errors.New("the host to share with is closed"), journal.ErrClosed)
		}
		other.users.Add(1)
		return other.Shared, nil
	}
	places, err := dirs.User()
	if opts.DataDir != "" {
		places, err = dirs.Under(opts.DataDir)
	}
	if err != nil {
		return nil, err
	}
	s := &Shared{Dirs: places, engine: sandbox.NewEngine(sandbox.Options{CacheDir: filepath.Join(places.Cache, "wasm"), OnCompile: opts.OnCompile})}
	s.users.Add(1)
	return s, nil
}

func (s *Shared) openStores(ctx context.Context, opts Options) (err error) {
	if s.Journal == nil {
		s.Stores, err = stores.Open(ctx, s.Dirs, opts.Database, opts.Lease)
	}
	return err
}

// release closes everything, if the caller was the last to use it.
func (s *Shared) release() error {
	if s.users.Add(-1) > 0 {
		return nil
	}
	return errors.Join(s.Stores.Close(), s.engine.Close())
}
