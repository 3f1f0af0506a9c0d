package agent

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/resume"
	"github.com/bridle/bridle/internal/agent/stores"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/confine/checkpoint"
	"github.com/bridle/bridle/internal/context/compact"
	"github.com/bridle/bridle/internal/context/retrieval"
	"github.com/bridle/bridle/internal/context/skill"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/internal/workspace/tree"
	"github.com/bridle/bridle/sandbox"
)

// ErrRecipe marks a fault in the set-up.
var ErrRecipe = errors.New("bad recipe")

// Options configure a [Runtime]. Package host describes them.
type Options struct {
	Sources   recipe.Sources
	Discover  string
	Untrusted bool
	Resume    resume.Choice

	DataDir    string
	Database   *sql.DB
	Lease      time.Duration
	Share      *Runtime
	HTTPClient *http.Client
	Components map[string]guest.Handlers
	OnCompile  func(guest string)
	NoPorts    bool
	Services   []string
}

// Runtime opens the sessions of one recipe. It is safe for concurrent use.
type Runtime struct {
	*Shared
	Agent *Agent

	// The application may set these before it opens a session. Skills are by the
	// name of their agent.
	Approvers  []Approver
	Strategies compact.Strategies
	Skills     map[string][]skill.Skill
	Observe    func(session string, header event.RequestHeader) Observer

	opts       Options
	sources    recipe.Sources
	userSkills []string
	resumer    resume.Resumer
	indexes    *retrieval.Pool
	// kept holds the *Agent of resumed sessions, by all that it was made from.
	kept sync.Map

	mu sync.Mutex
	// sessions is nil once the runtime is closed.
	sessions map[*Session]struct{}
}

// Open reads the recipe, loads its guests and opens the journal.
func Open(ctx context.Context, opts Options) (*Runtime, error) {
	shared, err := share(opts)
	if err != nil {
		return nil, err
	}
	r := &Runtime{
		Shared: shared, opts: opts, sessions: map[*Session]struct{}{},
		indexes: &retrieval.Pool{Dir: filepath.Join(shared.Dirs.Cache, "retrieval"), Client: opts.HTTPClient},
	}
	if err := r.open(ctx); err != nil {
		return nil, errors.Join(err, r.release())
	}
	return r, nil
}

func (r *Runtime) open(ctx context.Context) (err error) {
	r.sources = r.opts.Sources
	r.sources.TrustDir, r.sources.Bundles.Dir = r.Dirs.Trust, r.Dirs.Cache
	if r.opts.Discover != "" {
		w, err := workspace.Find(r.opts.Discover)
		if err != nil {
			return mark.As(err, ErrRecipe)
		}
		r.sources.User, r.sources.Workspace = r.Dirs.Recipe, w.Root
		r.userSkills = skill.UserDirs(r.Dirs)
	}
	var stored resume.Past
	if id := r.opts.Resume.Session; id != "" {
		if err := r.openStores(ctx, r.opts); err != nil {
			return err
		}
		stored, err = resume.ReadPast(ctx, r.Journal, id)
		if err != nil {
			return err
		}
	}
	r.resumer = resume.Resumer{Sources: r.sources}
	own, err := r.resumer.Open(r.opts.Untrusted, stored, r.opts.Resume)
	if err != nil {
		return asRecipeFault(ctx, err)
	}
	r.Agent, err = r.load(ctx, own)
	if err != nil {
		return asRecipeFault(ctx, err)
	}
	return r.openStores(ctx, r.opts)
}

// asRecipeFault marks an error of loading, unless the loading was cancelled.
func asRecipeFault(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return err
	}
	return mark.As(err, ErrRecipe)
}

// load makes a recipe ready to run.
func (r *Runtime) load(ctx context.Context, from *recipe.Recipe) (*Agent, error) {
	root, err := Load(ctx, from, guest.Loader{Engine: r.engine, Components: r.opts.Components}, r.Dirs)
	if err != nil {
		return nil, err
	}
	for a := range root.All {
		a.model, err = model.NewEndpoint(a.Recipe.Model, r.opts.HTTPClient)
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}

// loadKept is load for a resumed session. A server resumes many under the same
// terms, and they share one agent.
func (r *Runtime) loadKept(ctx context.Context, from *recipe.Recipe, flags event.Flags) (*Agent, error) {
	if from == r.Agent.Recipe {
		return r.Agent, nil
	}
	key, err := json.Marshal(struct {
		Flags  event.Flags
		Files  []recipe.File
		Limits []event.Limits
	}{flags, from.Files, limitsOfAll(from)})
	if err != nil {
		return nil, err
	}
	if a, found := r.kept.Load(string(key)); found {
		return a.(*Agent), nil
	}
	a, err := r.load(ctx, from)
	if err == nil {
		r.kept.Store(string(key), a)
	}
	return a, err
}

func limitsOfAll(r *recipe.Recipe) []event.Limits {
	limits := []event.Limits{r.Limits()}
	for _, child := range r.Agents {
		limits = append(limits, limitsOfAll(child.Recipe)...)
	}
	return limits
}

// recipes returns the agent's, and those of its sub-agents.
func (r *Runtime) recipes() (all []*recipe.Recipe) {
	for a := range r.Agent.All {
		all = append(all, a.Recipe)
	}
	return all
}

// Close closes the open sessions, and then the runtime. To call it again does nothing.
func (r *Runtime) Close() error {
	r.mu.Lock()
	sessions := r.sessions
	r.sessions = nil
	r.mu.Unlock()
	if sessions == nil {
		return nil
	}
	var errs []error
	for s := range sessions {
		errs = append(errs, s.Close())
	}
	return errors.Join(append(errs, r.release())...)
}

// Shared is what no recipe shapes, and several runtimes can share.
type Shared struct {
	Dirs dirs.Dirs
	// Stores are empty until a runtime has opened them.
	stores.Stores

	engine      *sandbox.Engine
	trees       tree.Pool
	checkpoints checkpoint.Pool
	users       atomic.Int32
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
	s.checkpoints.Dirs, s.checkpoints.Trees = places, &s.trees
	s.users.Add(1)
	return s, nil
}

func (s *Shared) openStores(ctx context.Context, opts Options) (err error) {
	if s.Journal == nil {
		s.Stores, err = stores.Open(ctx, s.Dirs, opts.Database, opts.Lease)
	}
	return err
}

// release closes the stores and the engine, if the caller was the last to use it.
func (s *Shared) release() error {
	if s.users.Add(-1) > 0 {
		return nil
	}
	return errors.Join(s.Close(), s.engine.Close())
}
