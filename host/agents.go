package host

import (
	"context"
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"sync"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/model"
	"github.com/bridle/bridle/internal/recipe"
)

// agents loads a host's recipe, and those of the resumed sessions that keep another.
type agents struct {
	// sources are those of the options.
	sources recipe.Sources
	loader  guest.Loader
	places  dirs.Dirs
	client  *http.Client

	// models holds the *model.Endpoint of each *agent.Agent.
	models sync.Map
	// kept holds the *agent.Agent of resumed sessions, by all that it was made from.
	kept sync.Map
}

// read reads the recipe that some flags give, which include the options' own rules.
func (all *agents) read(flags event.Flags) (*recipe.Recipe, error) {
	from := all.sources
	from.Flags.Model, from.Flags.Preset, from.Flags.Confine, from.Flags.Budget = flags.Model, flags.Preset, flags.Confine, flags.Budget
	from.KeptAllow, from.KeptDeny = except(flags.Allow, from.Flags.Allow), except(flags.Deny, from.Flags.Deny)
	if flags.Recipe != "" {
		from.Named, from.FS = all.spelt(flags.Recipe), nil
	}
	from.Policies = nil
	for _, path := range flags.Policies {
		from.Policies = append(from.Policies, all.spelt(path))
	}
	r, err := recipe.Load(from)
	if err == nil && r.Untrusted != nil && !flags.Untrusted {
		return nil, marked{r.Untrusted, ErrUntrusted}
	}
	return r, err
}

// spelt returns a path as the options have it, for messages, if that still leads there.
func (all *agents) spelt(path event.Path) string {
	for _, name := range append(slices.Clip(all.sources.Policies), all.sources.Named) {
		if whole, _ := filepath.Abs(name); whole == string(path) && name != "" {
			return name
		}
	}
	return string(path)
}

// load makes a recipe ready to run.
func (all *agents) load(ctx context.Context, r *recipe.Recipe) (*agent.Agent, error) {
	root, err := agent.Load(ctx, r, all.loader, all.places)
	if err != nil {
		return nil, err
	}
	for a := range root.All {
		endpoint, err := model.NewEndpoint(a.Recipe.Model, all.client)
		if err != nil {
			return nil, err
		}
		all.models.Store(a, endpoint)
	}
	return root, nil
}

// loadKept is load for a resumed session. A server resumes many under the same
// terms, and they share one agent.
func (all *agents) loadKept(ctx context.Context, r *recipe.Recipe, flags event.Flags) (*agent.Agent, error) {
	key, err := json.Marshal(struct {
		Flags  event.Flags
		Files  []recipe.File
		Limits []event.Limits
	}{flags, r.Files, limitsOfAll(r)})
	if err != nil {
		return nil, err
	}
	if a, found := all.kept.Load(string(key)); found {
		return a.(*agent.Agent), nil
	}
	a, err := all.load(ctx, r)
	if err == nil {
		all.kept.Store(string(key), a)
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

func (all *agents) endpoint(a *agent.Agent) *model.Endpoint {
	endpoint, _ := all.models.Load(a)
	return endpoint.(*model.Endpoint)
}
