package cli

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/workspace"
	"github.com/bridle/bridle/sandbox"
)

// site is where a command works: the workspace, and the user's own files.
type site struct {
	workspace.Workspace
	own dirs.Dirs
}

func (a *app) site() (s site, err error) {
	if s.own, err = dirs.User(); err == nil {
		s.Workspace, err = workspace.Find(a.dir)
	}
	return s, err
}

// recipePath is that of the workspace's recipe, which need not exist.
func (s site) recipePath() string { return filepath.Join(s.Root, recipe.FileName) }

// recipeFile returns the recipe to write to: the user's, the one that --recipe
// names, or the workspace's.
func (a *app) recipeFile(user bool) (recipefile.File, error) {
	s, err := a.site()
	file := recipefile.File{Path: s.recipePath(), Root: s.Root, Own: s.own}
	switch {
	case err != nil:
	case user && a.recipe != "":
		err = exit.Usagef("--user and --recipe name two files; give one")
	case user:
		file.Path = s.own.Recipe
	case a.recipe != "":
		file.Path, err = filepath.Abs(a.recipe)
	}
	return file, err
}

// hostOptions are those of the working folder and the flags.
func (a *app) hostOptions() host.Options {
	return host.Options{
		Recipe: a.recipe, Discover: ".", Overrides: a.overrides, Policies: a.policies,
		Untrusted: a.untrusted, AcceptChanges: a.acceptChanges, SendTo: a.sendTo,
		Database: a.database.db, OnCompile: a.onCompile(), Observe: a.observe(),
	}
}

// openHost opens a host, and shows its warnings.
func (a *app) openHost(ctx context.Context, opts host.Options) (*host.Host, error) {
	h, err := host.Open(ctx, opts)
	if err == nil {
		a.stderr.warn(h.Warnings()...)
	}
	return h, err
}

// sources are the layers as run has them.
func (a *app) sources(s site) recipe.Sources {
	return recipe.Sources{
		User: s.own.Recipe, Workspace: s.Root, Named: a.recipe, TrustDir: s.own.Trust, Flags: recipe.Flags(a.overrides), Policies: a.policies,
	}
}

// loadAgent also loads the recipe's guests, to learn what they are. They
// cannot be called afterwards.
func (a *app) loadAgent(ctx context.Context, s site) (*agent.Agent, error) {
	r, err := loadRecipe(a.sources(s))
	if err != nil {
		return nil, err
	}
	if script := r.Model.Script; script != nil {
		if _, err := model.ParseScript(script.Name, script.Data); err != nil {
			return nil, exit.With(exit.Usage, err)
		}
	}
	engine := a.engine(s)
	defer engine.Close()
	loaded, err := agent.Load(ctx, r, guest.Loader{Engine: engine}, s.own)
	if err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	return loaded, nil
}

func (a *app) engine(s site) *sandbox.Engine {
	return s.engine(sandbox.Options{OnCompile: a.onCompile()})
}

func (s site) engine(opts sandbox.Options) *sandbox.Engine {
	opts.CacheDir = filepath.Join(s.own.Cache, "wasm")
	return sandbox.NewEngine(opts)
}

// onCompile explains the pause of a cold cache, once.
func (a *app) onCompile() func(guest string) {
	var once sync.Once
	return func(string) {
		once.Do(func() { a.stderr.note("compiling guests; later runs take them from the cache") })
	}
}

// withAgent loads a recipe's guests, shows its warnings, and keeps the guests
// ready to be called until use returns.
func (a *app) withAgent(ctx context.Context, s site, r *recipe.Recipe, use func(*agent.Agent) error) error {
	engine := a.engine(s)
	defer engine.Close()
	loaded, err := agent.Load(ctx, r, guest.Loader{Engine: engine}, s.own)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	a.stderr.warn(loaded.Warnings...)
	return use(loaded)
}

// loadRules loads the recipe for a command that asks no model, and so needs no
// knowledge package.
func (a *app) loadRules(s site) (*recipe.Recipe, error) {
	sources := a.sources(s)
	sources.NoKnowledge = true
	return loadRecipe(sources)
}

// loadCandidate merges only what the flags name, so that the result is the same
// on every machine. Nothing may be run under it.
func (a *app) loadCandidate(s site) (*recipe.Recipe, error) {
	sources := a.sources(s)
	sources.User, sources.Workspace, sources.Candidate, sources.NoKnowledge = "", "", true, true
	return loadRecipe(sources)
}

func loadRecipe(sources recipe.Sources) (*recipe.Recipe, error) {
	r, err := recipe.Load(sources)
	if err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	return r, nil
}
