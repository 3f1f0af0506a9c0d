package host

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"

	"github.com/bridle/bridle/internal/agent/stores"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/sandbox"
)

// shared is the part of a host that no recipe shapes, and that others can share.
type shared struct {
	places dirs.Dirs
	engine *sandbox.Engine
	// store and memory are nil until openStores.
	store  *journal.Store
	memory memory.Database
	users  atomic.Int32
}

// share returns a new shared, or that of opts.Share. The caller must release it.
func share(opts Options) (*shared, error) {
	if other := opts.Share; other != nil {
		other.mu.Lock()
		defer other.mu.Unlock()
		if other.sessions == nil {
			return nil, marked{errors.New("the host to share with is closed"), ErrClosed}
		}
		other.users.Add(1)
		return other.shared, nil
	}
	places, err := dirs.User()
	if opts.DataDir != "" {
		places, err = dirs.Under(opts.DataDir)
	}
	if err != nil {
		return nil, err
	}
	s := &shared{places: places, engine: sandbox.NewEngine(sandbox.Options{CacheDir: filepath.Join(places.Cache, "wasm"), OnCompile: opts.OnCompile})}
	s.users.Add(1)
	return s, nil
}

func (s *shared) openStores(ctx context.Context, opts Options) error {
	if s.store != nil {
		return nil
	}
	opened, err := stores.Open(ctx, s.places, opts.Database, opts.Lease)
	s.store, s.memory = opened.Journal, opened.Memory
	return err
}

func (s *shared) stores() stores.Stores { return stores.Stores{Journal: s.store, Memory: s.memory} }

// release closes everything, if the caller was the last to use it.
func (s *shared) release() error {
	if s.users.Add(-1) > 0 {
		return nil
	}
	return errors.Join(s.stores().Close(), s.engine.Close())
}
