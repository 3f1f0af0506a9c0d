package backtest

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// foreign reports whether the session is another agent's. Deny and ask rules and
// hooks bind such an agent, and no preset does.
func (s *session) foreign() bool { return s.start.ForeignID != "" }

func (s *session) workspace() workspace.Workspace {
	return workspace.Workspace{
		Root: filepath.FromSlash(s.start.Workspace), Dir: filepath.FromSlash(s.start.Dir), Home: filepath.FromSlash(s.start.Home), Past: true,
	}
}

// ofPolicy reports whether an origin lies in a policy of the time.
func (s *session) ofPolicy(origin string) bool {
	return slices.ContainsFunc(s.start.Policies, func(f event.File) bool { return origin == f.Name || strings.HasPrefix(origin, f.Name+":") })
}

// keepsRule reports whether a recorded rule stays. A flag's is a person's, and always does.
func (s *session) keepsRule(r event.Rule) bool {
	return strings.HasPrefix(r.Origin, "--") || !s.family.replaces(s.ofPolicy(r.Origin))
}

// stillApplies reports whether a recorded finding carries over to the candidate. It
// does if the rule or hook that gave it is not replaced, and cannot be run again.
func (s *session) stillApplies(f event.Finding) bool {
	switch {
	case f.By == event.ByHook:
		return !s.family.replaces(s.recordedGuest(f.Name).Policy)
	case f.By != event.ByRule && f.By != event.ByPreset:
		return true
	case builtIn(f): // these name the places of that machine
		return f.Verdict == event.Deny || s.foreign() || s.dry.Rules.Preset != rule.DangerFullAccess
	}
	return s.ofPolicy(f.Origin) && !s.family.replaces(true)
}

func (s *session) recordedGuest(name string) event.Guest {
	if i := slices.IndexFunc(s.start.Guests, func(g event.Guest) bool { return g.Name == name }); i >= 0 {
		return s.start.Guests[i]
	}
	return event.Guest{Name: name}
}

// guest returns the candidate's guest of some name, or nil.
func (s *session) guest(name string) *guest.Guest {
	if i := slices.IndexFunc(s.agent.Guests, func(g *guest.Guest) bool { return g.Name == name }); i >= 0 {
		return s.agent.Guests[i]
	}
	return nil
}

// successor returns the candidate's guest that does a recorded one's job, or nil.
func (s *session) successor(name string) *guest.Guest {
	recorded := s.recordedGuest(name)
	i := slices.IndexFunc(s.agent.Guests, func(g *guest.Guest) bool {
		return !g.Audit && (g.Name == name || g.Source == recorded.Source || g.SHA256 != "" && g.SHA256 == recorded.SHA256)
	})
	if i < 0 {
		return nil
	}
	return s.agent.Guests[i]
}

// rules returns the recorded rules that keep accepts, and those that a person added.
func (s *session) rules(keep func(event.Rule) bool) (rules []rule.Rule) {
	add := func(text string, verdict event.Verdict, origin string) {
		if r, err := rule.Parse(text, verdict, origin); err == nil { // else a later version wrote it
			rules = append(rules, r)
		}
	}
	for _, r := range s.start.Rules {
		if keep(r) {
			add(r.Rule, r.Verdict, r.Origin)
		}
	}
	for _, text := range s.state.Controls().Rules {
		add(text, event.Allow, "this session")
	}
	return rules
}

// preset returns the one that a person chose, or else first.
func (s *session) preset(first string) rule.Preset {
	c := s.state.Controls()
	if c.Planning {
		return rule.ReadOnly
	}
	preset, _ := rule.ParsePreset(cmp.Or(c.Preset, first)) // one that a later version wrote counts as read-only
	return preset
}

// finish adds plan mode and the loaded skills to new rules.
func (s *session) finish(rules *rule.Set) *rule.Set {
	rules.Planning = rules.Planning || s.state.Controls().Planning
	skills, _ := s.state.Skills()
	var dirs []string
	for _, skill := range skills {
		if skill.Dir != "" {
			dirs = append(dirs, skill.Dir)
		}
	}
	return rules.Reading("a loaded skill", dirs)
}

// rebind binds the rules that would govern the session from now on.
func (s *session) rebind() {
	s.start, s.recorded = s.state.Start(), nil
	s.start.Setup = s.state.Setup()
	r, w, kept := s.agent.Recipe, s.workspace(), s.rules(s.keepsRule)
	if s.foreign() {
		s.dry.Rules = s.agent.ForeignRules(w).Narrow(rule.DangerFullAccess, kept)
		return
	}
	var parent *rule.Set
	first := s.start.Preset
	if s.parent != nil {
		parent = s.parent.dry.Rules
	}
	if (s.family.Recipe || s.family.Preset) && (s.parent == nil || s.agent != s.parent.agent) {
		first = r.Preset.String()
	}
	rules := s.agent.Rules(w, s.preset(first), parent, kept...)
	if s.parent == nil && !s.family.Recipe && s.start.External {
		rules.External = !slices.ContainsFunc(r.Policies, func(p *recipe.Policy) bool { return !p.ExternalConfinement })
	}
	s.dry.Rules = s.finish(rules)
}

// recordedRules returns the rules of the time, but for a policy's ceiling.
func (s *session) recordedRules() *rule.Set {
	if s.recorded != nil {
		return s.recorded
	}
	w, preset, rules := s.workspace(), s.preset(s.start.Preset), s.rules(func(event.Rule) bool { return true })
	switch {
	case s.foreign():
		s.recorded = rule.NewSet(w, rule.DangerFullAccess, false, rules)
	case s.parent != nil:
		s.recorded = s.finish(s.parent.recordedRules().Narrow(preset, append(rules, s.agent.Protections(w, preset)...)))
	default:
		s.recorded = s.finish(rule.NewSet(w, preset, s.start.External, append(rules, s.agent.Protections(w, preset)...)))
	}
	return s.recorded
}
