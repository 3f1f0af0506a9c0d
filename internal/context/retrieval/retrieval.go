// Package retrieval searches a workspace through an index in the cache folder.
// docs/reference/retrieval.md describes what it holds and how it ranks.
//
// Start at [Searcher.Search]. A session has a [Searcher], and sessions with the
// same read rules share an index, which keeps its files in a store. exclusions.go
// keeps out of that store what any session may not read. rank.go orders files by
// their words, and embed.go by the vectors that it asks an embedder for.
package retrieval

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// purgeWait is how long a closing session waits for the lock in order to purge.
// A holder that takes longer is building, and purges between its batches.
const purgeWait = 200 * time.Millisecond

// Pool holds the indexes that one host's sessions have in use.
type Pool struct {
	// Dir has a folder for each workspace.
	Dir string
	// Client, which may be nil, asks for embeddings.
	Client *http.Client

	mu   sync.Mutex
	open map[poolKey]*index
}

type poolKey struct {
	root, own, withAgents string
	limits                recipe.IndexLimits
}

func (p *Pool) folder(root string) string {
	return filepath.Join(p.Dir, fmt.Sprintf("%.12x", digestOf(root)))
}

// Has reports whether a workspace has an index, made by any recipe.
func (p *Pool) Has(root string) bool {
	_, err := os.Stat(p.folder(root))
	return err == nil
}

// Options tie a [Searcher] to its session.
type Options struct {
	recipe.Retrieval
	// Rules returns the session's present rules.
	Rules func() *rule.Set
	// Others are the rules of its sub-agents, which bind the index before they run.
	Others []*rule.Set
	// Screen returns a text as the hooks leave it for embedding, or "" if they withhold it.
	Screen func(ctx context.Context, text string) (string, error)
}

// Searcher is one session's use of its workspace's index. It is safe for concurrent use.
type Searcher struct {
	opts Options
	pool *Pool
	// embedder is nil without embeddings.
	embedder *embedder
	// embedding allows one run at a time, and embedStatus says how far that has come.
	embedding   singleflight.Group
	embedStatus atomic.Pointer[string]

	life context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	mu sync.Mutex
	// held are the indexes for each set of rules that the session has had.
	held map[poolKey]*index
	// current is the index for rules, the set that was last used.
	rules   *rule.Set
	current *index
}

// Open returns a session's searcher, which has done nothing yet. Its work in the
// background has ctx's values, and lasts until Close.
func (p *Pool) Open(ctx context.Context, opts Options) *Searcher {
	s := &Searcher{opts: opts, pool: p, held: map[poolKey]*index{}}
	s.life, s.stop = context.WithCancel(ctx)
	if opts.Embeddings.Model != "" {
		s.embedder = newEmbedder(opts.Embeddings, p.Client)
	}
	return s
}

// index returns the index as some rules may see it.
func (s *Searcher) index(rules *rule.Set) *index {
	s.mu.Lock()
	defer s.mu.Unlock()
	if rules == s.rules {
		return s.current
	}
	own, withAgents := exclusionsOf(rules), exclusionsOf(append([]*rule.Set{rules}, s.opts.Others...)...)
	key := poolKey{rules.Workspace.Root, own.key(), withAgents.key(), s.opts.IndexLimits}
	if s.held[key] == nil {
		p := s.pool
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.open == nil {
			p.open = map[poolKey]*index{}
		}
		if p.open[key] == nil {
			p.open[key] = newIndex(p.folder(key.root), rules.Workspace, key.limits, own, withAgents)
		}
		s.held[key] = p.open[key]
		s.held[key].users++
	}
	s.rules, s.current = rules, s.held[key]
	return s.current
}

// Start purges what the session's rules cover and, if retrieval is enabled,
// brings the index up to date. It does not wait for either. It drops
// errors, since the next search meets them again and reports them.
func (s *Searcher) Start() {
	rules := s.opts.Rules()
	s.work.Go(func() {
		x := s.index(rules)
		// However short the session, its rules take effect.
		soon, cancel := context.WithTimeout(context.Background(), purgeWait)
		defer cancel()
		_ = x.withLock(soon, func() error { return nil })
		if s.opts.Enabled {
			_ = x.withLock(s.life, func() error { return x.refresh(s.life) })
		}
	})
}

// Status says how far the work in the background has come. It does not wait.
func (s *Searcher) Status() string {
	x := s.index(s.opts.Rules())
	return *cmp.Or(x.status.Load(), s.embedStatus.Load(), x.summary.Load(), new("the index is not ready yet"))
}

// Close stops the work in the background, which keeps the batches that are done.
// No search may be under way.
func (s *Searcher) Close() {
	s.stop()
	s.work.Wait()
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, x := range s.held {
		x.users--
		if x.users == 0 {
			delete(p.open, key)
			x.close()
		}
	}
	clear(s.held)
}
