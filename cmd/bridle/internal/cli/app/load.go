package app

import (
	"context"
	"path/filepath"
	"slices"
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

// Site is where a command works: the workspace, and the user's own files.
type Site struct {
	workspace.Workspace
	Own dirs.Dirs
}

// FindSite returns the site of the working folder, or of Dir.
func (a *App) FindSite() (Site, error) {
	own, err := dirs.User()
	if err != nil {
		return Site{}, err
	}
	w, err := workspace.Find(a.Dir)
	return Site{w, own}, err
}

// RecipePath is that of the workspace's recipe, which need not exist.
func (s Site) RecipePath() string { return filepath.Join(s.Root, recipe.FileName) }

// RecipeFile returns the recipe to write to: the user's, the one that --recipe
// names, or the workspace's.
func (a *App) RecipeFile(user bool) (recipefile.File, error) {
	s, err := a.FindSite()
	file := recipefile.File{Path: s.RecipePath(), Root: s.Root, Own: s.Own}
	switch {
	case err != nil:
	case user && a.Recipe != "":
		err = exit.Usagef("--user and --recipe name two files; give one")
	case user:
		file.Path = s.Own.Recipe
	case a.Recipe != "":
		file.Path, err = filepath.Abs(a.Recipe)
	}
	return file, err
}

// HostOptions are those of the working folder and the flags.
func (a *App) HostOptions() host.Options {
	observe := a.observe()
	return host.Options{
		Recipe: a.Recipe, Discover: ".", Overrides: a.Overrides, Policies: a.Policies,
		Untrusted: a.Untrusted, AcceptChanges: a.AcceptChanges, SendTo: a.SendTo,
		Database: a.Database.DB, OnCompile: a.onCompile(), Observe: observe,
		Services: slices.Concat(a.Database.addresses(), a.telemetry.Collectors()),
	}
}

// OpenHost opens a host, and shows its warnings.
func (a *App) OpenHost(ctx context.Context, opts host.Options) (*host.Host, error) {
	h, err := host.Open(ctx, opts)
	if err == nil {
		a.Stderr.Warn(h.Warnings()...)
	}
	return h, err
}

// Sources names the recipes and policies that "bridle run" would load.
func (a *App) Sources(s Site) recipe.Sources {
	return recipe.Sources{
		User: s.Own.Recipe, Workspace: s.Root, Named: a.Recipe, TrustDir: s.Own.Trust, Flags: recipe.Flags(a.Overrides), Policies: a.Policies,
	}
}

// LoadAgent loads the recipe and its guests, to learn what they are. The guests
// cannot be called afterwards.
func (a *App) LoadAgent(ctx context.Context, s Site) (*agent.Agent, error) {
	r, err := LoadRecipe(a.Sources(s))
	if err != nil {
		return nil, err
	}
	if script := r.Model.Script; script != nil {
		if _, err := model.ParseScript(script.Name, script.Data); err != nil {
			return nil, exit.AsUsage(err)
		}
	}
	engine := a.NewEngine(s)
	defer engine.Close()
	loaded, err := agent.Load(ctx, r, guest.Loader{Engine: engine}, s.Own)
	return loaded, exit.AsUsage(err)
}

// NewEngine returns an engine that says when it has to compile.
func (a *App) NewEngine(s Site) *sandbox.Engine {
	return s.NewEngine(sandbox.Options{OnCompile: a.onCompile()})
}

// NewEngine returns an engine that caches in the user's folder.
func (s Site) NewEngine(opts sandbox.Options) *sandbox.Engine {
	opts.CacheDir = filepath.Join(s.Own.Cache, "wasm")
	return sandbox.NewEngine(opts)
}

// onCompile explains the pause of a cold cache, once.
func (a *App) onCompile() func(guest string) {
	var once sync.Once
	return func(string) {
		once.Do(func() { a.Stderr.Note("compiling guests; later runs take them from the cache") })
	}
}

// WithAgent loads a recipe's guests, shows its warnings, and keeps the guests
// ready to be called until use returns.
func (a *App) WithAgent(ctx context.Context, s Site, r *recipe.Recipe, use func(*agent.Agent) error) error {
	engine := a.NewEngine(s)
	defer engine.Close()
	loaded, err := agent.Load(ctx, r, guest.Loader{Engine: engine}, s.Own)
	if err != nil {
		return exit.AsUsage(err)
	}
	a.Stderr.Warn(loaded.Warnings...)
	return use(loaded)
}

// LoadRules loads the recipe for a command that asks no model, and so needs no
// knowledge package.
func (a *App) LoadRules(s Site) (*recipe.Recipe, error) {
	sources := a.Sources(s)
	sources.NoKnowledge = true
	return LoadRecipe(sources)
}

// LoadRecipe is [recipe.Load], whose failure is a usage error.
func LoadRecipe(sources recipe.Sources) (*recipe.Recipe, error) {
	r, err := recipe.Load(sources)
	return r, exit.AsUsage(err)
}
