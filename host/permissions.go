package host

import (
	"sync"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
)

// permissions keep a session's rules bound, until what they derive from changes.
type permissions struct {
	mu    sync.Mutex
	from  ruleSources
	rules *rule.Set
}

type ruleSources struct {
	parent            *rule.Set
	preset            rule.Preset
	planning          bool
	added, skillLoads int
}

// unbind has the rules bound afresh. Binding follows links, which may have changed.
func (p *permissions) unbind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = nil
}

// rules returns what governs the session now.
func (s *Session) rules() *rule.Set {
	p := &s.permissions
	p.mu.Lock()
	defer p.mu.Unlock()
	c := s.state.Controls()
	skills, loads := s.state.Skills()
	from := ruleSources{preset: s.preset(c), planning: c.Planning, added: len(c.Rules), skillLoads: loads}
	if s.parent != nil {
		from.parent = s.parent.rules()
	}
	if p.rules != nil && p.from == from {
		return p.rules
	}

	preset := from.preset
	if c.Planning {
		preset = rule.ReadOnly
	}
	rules := s.restrict(s.agent.Rules(s.workspace, preset, from.parent, sessionRules(c)...))
	rules.Planning = rules.Planning || c.Planning
	var dirs []string
	for _, skill := range skills {
		if skill.Dir != "" {
			dirs = append(dirs, skill.Dir)
		}
	}
	p.from, p.rules = from, rules.Reading("a loaded skill", dirs)
	return p.rules
}

// preset returns the one that a person chose, or else the recipe's, as far as
// the policies and the session's restriction permit it.
func (s *Session) preset(c fold.Controls) rule.Preset {
	if c.Preset == "" {
		return min(s.agent.Recipe.Preset, s.highestPreset())
	}
	preset, _ := rule.ParsePreset(c.Preset) // one that a later version wrote counts as read-only
	return min(s.agent.Recipe.Policies.Lower(preset), s.highestPreset())
}

func sessionRules(c fold.Controls) (rules []rule.Rule) {
	for _, text := range c.Rules {
		if r, err := rule.Parse(text, event.Allow, "this session"); err == nil {
			rules = append(rules, r)
		}
	}
	return rules
}
