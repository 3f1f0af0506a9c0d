package host

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/context/compact"
	"github.com/bridle/bridle/internal/context/retrieval"
	"github.com/bridle/bridle/internal/context/skill"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/workspace"
)

// Host runs the sessions of one recipe, which share its compiled guests. It is
// safe for concurrent use.
type Host struct {
	*shared
	agent      *agent.Agent
	agents     agents
	indexes    *retrieval.Pool
	approvers  []Approver
	strategies compact.Strategies
	skills     map[string][]skill.Skill
	commands   []Command
	observe    func(string, event.RequestHeader) Observer
	// given are the flags of the options. In flags, those of [Options.Resume] have joined them.
	given, flags event.Flags
	resuming     resuming
	// userRecipe and userSkills are set if the host reads them.
	userRecipe string
	userSkills []string
	warnings   []string

	mu sync.Mutex
	// sessions is nil once the host is closed.
	sessions map[*Session]struct{}
}

// Open reads the recipe, loads its guests and opens the journal. A fault in the
// set-up is an [ErrRecipe]; a missing model is not yet one, see [Host.Ready].
// The context bounds only the opening. Close the host when done with it.
func Open(ctx context.Context, opts Options) (*Host, error) {
	base, err := share(opts)
	if err != nil {
		return nil, err
	}
	h := &Host{
		shared:   base,
		indexes:  &retrieval.Pool{Dir: filepath.Join(base.places.Cache, "retrieval"), Client: opts.HTTPClient},
		sessions: map[*Session]struct{}{},
	}
	err = h.takeOptions(opts)
	var stored past
	if err == nil && opts.Resume != "" {
		stored, err = h.readPast(ctx, opts)
	}
	if err == nil {
		err = asRecipeFault(ctx, h.load(ctx, opts, stored))
	}
	if err == nil {
		err = h.openStores(ctx, opts)
	}
	if err != nil {
		return nil, errors.Join(err, h.release())
	}
	return h, nil
}

// asRecipeFault marks an error of loading, unless the loading was cancelled.
func asRecipeFault(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return marked{err, ErrRecipe}
}

// takeOptions checks and keeps what does not depend on the recipe.
func (h *Host) takeOptions(opts Options) (err error) {
	h.observe = opts.Observe
	h.resuming = resuming{session: opts.Resume, standing: opts.Standing, acceptChanges: opts.AcceptChanges, sendTo: opts.SendTo}
	h.agents.places, h.agents.client = h.places, opts.HTTPClient
	h.agents.sources = recipe.Sources{Named: opts.Recipe, FS: opts.FS, Flags: recipe.Flags(opts.Overrides), Policies: opts.Policies, TrustDir: h.places.Trust}
	h.agents.sources.Bundles.Dir = h.places.Cache
	if opts.Discover != "" {
		w, err := workspace.Find(opts.Discover)
		if err != nil {
			return marked{err, ErrRecipe}
		}
		h.agents.sources.User, h.agents.sources.Workspace = h.places.Recipe, w.Root
		h.userRecipe, h.userSkills = h.places.Recipe, userSkillDirs(h.places)
	}
	h.agents.loader = guest.Loader{Engine: h.engine, Components: map[string]guest.Handlers{}}
	for name, component := range opts.Components {
		if err := component.check(); err != nil {
			return marked{fmt.Errorf("component %q: %w", name, err), ErrRecipe}
		}
		h.agents.loader.Components[name] = component.handlers()
	}
	if h.commands, err = withCommands(opts.Commands); err != nil {
		return marked{err, ErrRecipe}
	}
	h.given, err = flagsOf(opts)
	return err
}

// load reads the recipe and makes it ready to run.
func (h *Host) load(ctx context.Context, opts Options, stored past) (err error) {
	h.flags, err = h.flagsFor(stored, h.agents.sources.Workspace, h.resuming)
	if err != nil {
		return err
	}
	r, err := h.agents.read(h.flags)
	if err != nil {
		return err
	}
	if name := stored.earlyModel(); name != "" && r.Model.Name == "" && r.Model.Script == nil {
		h.given.Model, h.flags.Model, r.Model.Name = name, name, name
	}
	if h.agent, err = h.agents.load(ctx, r); err != nil {
		return err
	}
	if err := h.takeSkills(opts.Skills); err != nil {
		return err
	}
	h.takeComponents(opts.Components)
	return nil
}

// Warnings returns what the user should know of the set-up, such as the parts
// of an untrusted recipe that were left out.
func (h *Host) Warnings() []string { return slices.Concat(h.agent.Warnings, h.warnings) }

// Ready returns nil if turns can run, or else an [ErrRecipe] that says how to set
// up a model. It sends no request. Sessions can call tools without one.
func (h *Host) Ready() error {
	if err := h.agent.Recipe.Model.Ready(); err != nil {
		return marked{err, ErrRecipe}
	}
	return nil
}

// Close closes the open sessions, and then the host. To call it again does nothing.
func (h *Host) Close() error {
	h.mu.Lock()
	sessions := h.sessions
	h.sessions = nil
	h.mu.Unlock()
	if sessions == nil {
		return nil
	}
	var errs []error
	for s := range sessions {
		errs = append(errs, s.Close())
	}
	return errors.Join(append(errs, h.release())...)
}
