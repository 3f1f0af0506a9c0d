package foreign

import (
	"context"
	"slices"

	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
)

// hookless are the first-party guests that hook no event.
var hookless = []string{"instructions", "static", "clock", "git", "tmux", "session-reference", "fetch", "todo"}

// Load is [agent.Load] for what applies in another agent. It saves the time of
// loading sub-agents and the guests that are known to hook nothing.
//
// The default guards come with a recipe. A policy alone is enforced as it is written,
// which is also how its cases test it.
func Load(ctx context.Context, r *recipe.Recipe, loader guest.Loader, places dirs.Dirs) (*agent.Agent, error) {
	whole := *r
	if !slices.ContainsFunc(r.Files, func(f recipe.File) bool { return !f.Policy }) {
		whole.Guests = slices.DeleteFunc(slices.Clone(r.Guests), recipe.Guest.IsDefault)
	}
	lean := whole
	lean.Agents = nil
	lean.Guests = slices.DeleteFunc(slices.Clone(whole.Guests), func(g recipe.Guest) bool { return slices.Contains(hookless, g.Builtin) })
	if loaded, err := agent.Load(ctx, &lean, loader, places); err == nil {
		return loaded, nil
	}
	return agent.Load(ctx, &whole, loader, places) // a rule may name a tool that was left out
}
