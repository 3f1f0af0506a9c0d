// Package permissions says which rules govern a session now, and lets a person
// change the preset and add allow rules.
package permissions

import (
	"sync"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// Permissions derives a session's rules from its recipe, its restriction and what
// people have chosen. It is safe for concurrent use.
type Permissions struct {
	Recipe      *recipe.Recipe
	State       *fold.State
	Restriction event.Restriction
	// Hidden are the paths that the session can neither read nor write.
	Hidden []string
	// Parent is nil but for a sub-agent.
	Parent *Permissions
	// Bind returns the agent's rules under a preset, within those of its parent.
	Bind func(preset rule.Preset, parent *rule.Set, more ...rule.Rule) *rule.Set

	// rules stay bound until their sources change.
	mu      sync.Mutex
	sources sources
	rules   *rule.Set
}

type sources struct {
	parent            *rule.Set
	preset            rule.Preset
	planning          bool
	added, skillLoads int
}

// Rebind has the rules bound afresh. Binding follows links, which may have changed.
func (p *Permissions) Rebind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = nil
}

// Rules returns what governs the session now.
func (p *Permissions) Rules() *rule.Set {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.State.Controls()
	skills, loads := p.State.Skills()
	from := sources{preset: p.Preset(), planning: c.Planning, added: len(c.Rules), skillLoads: loads}
	if p.Parent != nil {
		from.parent = p.Parent.Rules()
	}
	if p.rules != nil && p.sources == from {
		return p.rules
	}

	preset := from.preset
	if c.Planning {
		preset = rule.ReadOnly
	}
	rules := p.restrict(p.Bind(preset, from.parent, sessionRules(c)...))
	rules.Planning = rules.Planning || c.Planning
	var dirs []string
	for _, skill := range skills {
		if skill.Dir != "" {
			dirs = append(dirs, skill.Dir)
		}
	}
	p.sources, p.rules = from, rules.Reading("a loaded skill", dirs)
	return p.rules
}

// Preset returns the one that a person chose, or else the recipe's, as far as
// the policies and the session's restriction permit it.
func (p *Permissions) Preset() rule.Preset {
	c := p.State.Controls()
	if c.Preset == "" {
		return min(p.Recipe.Preset, p.highestPreset())
	}
	preset, _ := rule.ParsePreset(c.Preset) // one that a later version wrote counts as read-only
	return min(p.Recipe.Policies.Lower(preset), p.highestPreset())
}

func sessionRules(c fold.Controls) (rules []rule.Rule) {
	for _, text := range c.Rules {
		if r, err := rule.Parse(text, event.Allow, "this session"); err == nil {
			rules = append(rules, r)
		}
	}
	return rules
}
