// Package permissions says which rules govern a session now, and lets a person
// change the preset and add allow rules.
package permissions

import (
	"errors"
	"fmt"
	"slices"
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

// CheckRestriction refuses a restriction that is misspelt, or that asks for more than the recipe gives.
func CheckRestriction(r event.Restriction, under *recipe.Recipe, checkRule func(rule.Rule) error) error {
	rules, err := restrictingRules(r)
	errs := []error{err}
	for _, each := range rules {
		errs = append(errs, checkRule(each))
	}
	if preset, err := rule.ParsePreset(r.Preset); r.Preset != "" && err != nil {
		errs = append(errs, err)
	} else if r.Preset != "" && preset > under.Preset {
		errs = append(errs, fmt.Errorf("the preset %s permits more than the recipe's %s; a session can only tighten", preset, under.Preset))
	}
	_, err = under.Tighten(r.Budget)
	return errors.Join(append(errs, err)...)
}

func restrictingRules(r event.Restriction) (rules []rule.Rule, err error) {
	for i, text := range slices.Concat(r.Deny, r.Ask) {
		verdict := event.Deny
		if i >= len(r.Deny) {
			verdict = event.Ask
		}
		parsed, err := rule.Parse(text, verdict, "this session")
		if err != nil {
			return nil, err
		}
		rules = append(rules, parsed)
	}
	return rules, nil
}

// restrict narrows rules as a sub-agent's would, so that an ask rule of the
// session's opens no private address.
func (p *Permissions) restrict(rules *rule.Set) *rule.Set {
	more, err := restrictingRules(p.Restriction)
	if err != nil { // a later version wrote it
		more = []rule.Rule{{Verdict: event.Deny, Tool: "*", Origin: err.Error()}}
	}
	if len(p.Hidden) > 0 {
		rules = rules.Hiding("not this session's", p.Hidden)
	}
	if len(more) == 0 {
		return rules
	}
	return rules.Narrow(rules.Preset, more)
}

// highestPreset returns the most that the restriction leaves.
func (p *Permissions) highestPreset() rule.Preset {
	name := p.Restriction.Preset
	if name == "" {
		return rule.DangerFullAccess
	}
	preset, _ := rule.ParsePreset(name) // one that a later version wrote counts as read-only
	return max(preset, rule.ReadOnly)
}
