package host

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"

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

func (s *shared) openStores(ctx context.Context, opts Options) (err error) {
	switch {
	case s.store != nil:
	case opts.Database == nil:
		s.memory = memory.In(s.places.Journal)
		s.store, err = journal.Open(ctx, s.places.Journal)
	default:
		if s.store, err = journal.OpenPostgres(ctx, opts.Database, opts.Lease); err == nil {
			s.memory, err = memory.OpenPostgres(ctx, opts.Database)
		}
	}
	return err
}

// release closes everything, if the caller was the last to use it.
func (s *shared) release() (err error) {
	if s.users.Add(-1) > 0 {
		return nil
	}
	if s.store != nil {
		err = s.store.Close()
	}
	if file, ok := s.memory.(*memory.SQLite); ok {
		err = errors.Join(err, file.Close())
	}
	return errors.Join(err, s.engine.Close())
}
