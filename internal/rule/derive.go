package rule

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/workspace"
)

// Narrow returns what both s and a sub-agent's preset and rules permit.
func (s *Set) Narrow(preset Preset, rules []Rule) *Set {
	narrow := *s
	narrow.Preset, narrow.rules = min(s.Preset, max(preset, ReadOnly)), slices.Clone(s.rules)
	var links workspace.Resolver
	for _, r := range rules {
		// Short of full access, an allow rule could only lift what s asks about.
		if r.Verdict != event.Allow || s.Preset == DangerFullAccess {
			b := bind(r, s.Workspace, &links)
			b.narrowing = true
			narrow.rules = append(narrow.rules, b)
		}
	}
	return &narrow
}

// BuiltIn starts the origin of each rule that Bridle adds.
const BuiltIn = "built in: "

// Given returns s without the built-in rules.
func (s *Set) Given() *Set {
	given := *s
	given.rules = slices.DeleteFunc(slices.Clone(s.rules), func(r bound) bool { return strings.HasPrefix(r.Origin, BuiltIn) })
	return &given
}

// Reading returns s with the reading of some folders allowed. Deny and ask
// rules hold there as anywhere, and so does a policy's ceiling.
func (s *Set) Reading(origin string, dirs []string) *Set {
	wider := *s
	wider.rules = slices.Clone(s.rules)
	for _, dir := range dirs {
		wider.rules = append(wider.rules, allowUnder(filepath.ToSlash(dir), origin))
	}
	return &wider
}

func allowUnder(dir, origin string) bound {
	return bound{
		Rule:  Rule{Verdict: event.Allow, Tool: string(abi.Read), Pattern: dir, Origin: origin},
		path:  pathPattern{globs: []Glob{{Base: dir}}},
		match: func(under abi.Effect) match { return sure(Glob{Base: dir}.Covers(under.Path)) },
	}
}

// Approved returns the rules as they stand inside a read that the gate has let
// through: what lies under its paths is allowed, and the ask rules that cover
// them have had their answer. Every other rule holds.
func (s *Set) Approved(reads []abi.Effect) *Set {
	inside := *s
	inside.rules = slices.DeleteFunc(slices.Clone(s.rules), func(r bound) bool {
		return r.Verdict == event.Ask && r.governs(abi.Read) &&
			slices.ContainsFunc(reads, func(e abi.Effect) bool { return r.match(e) == yes })
	})
	for _, e := range reads {
		if outside(e.Path) {
			inside.rules = append(inside.rules, allowUnder(e.Path, ""))
		}
	}
	inside.policies = nil
	for _, limit := range s.policies {
		inside.policies = append(inside.policies, limit.Approved(reads))
	}
	return &inside
}

// Hiding returns s with all reading and writing of some absolute paths denied.
// Of a folder that holds the workspace, all else is denied.
func (s *Set) Hiding(origin string, paths []string) *Set {
	narrow := *s
	narrow.rules, narrow.enclosures = slices.Clone(s.rules), slices.Clone(s.enclosures)
	for _, path := range paths {
		encloses := path != s.Workspace.Root && workspace.Within(path, s.Workspace.Root)
		if encloses {
			narrow.enclosures = append(narrow.enclosures, path)
		}
		for _, kind := range []abi.EffectKind{abi.Read, abi.Write} {
			b := bound{Rule: Rule{Verdict: event.Deny, Tool: string(kind), Pattern: Literal(s.Workspace.Name(path)), Origin: origin}}
			if glob := (Glob{Base: filepath.ToSlash(path)}); encloses {
				b.match = func(e abi.Effect) match { return sure(outside(e.Path) && glob.Covers(e.Path)) }
			} else {
				b = bind(b.Rule, s.Workspace, new(workspace.Resolver))
			}
			narrow.rules = append(narrow.rules, b)
		}
	}
	return &narrow
}

// Enclosures returns the hidden folders that hold the workspace, which
// [Set.Globs] leaves out. The OS sandbox shows nothing of them but the way to it.
func (s *Set) Enclosures() []string { return s.enclosures }

// Under returns s below a policy's highest preset: whatever that preset asks
// about or denies stays so, whichever allow rules s has. Only the policy's own
// allow rules lift that ceiling, and they allow nothing by themselves.
func (s *Set) Under(highest Preset, origin string, allowed []Rule) *Set {
	if highest == DangerFullAccess {
		return s
	}
	limit := NewSet(s.Workspace, highest, s.External, allowed)
	limit.origin = origin
	lower := *s
	lower.Preset, lower.policies = min(s.Preset, limit.Preset), append(slices.Clip(s.policies), limit)
	return &lower
}

// OnlyHosts returns s below a policy that keeps processes from every host which its own rules do not allow.
func (s *Set) OnlyHosts(origin string, allowed []Rule) *Set {
	allowed = slices.DeleteFunc(slices.Clone(allowed), func(r Rule) bool { return r.Tool != string(abi.HTTP) })
	limit := NewSet(s.Workspace, DangerFullAccess, s.External, allowed)
	limit.origin, limit.onlyHosts = origin, true
	lower := *s
	lower.policies = append(slices.Clip(s.policies), limit)
	return &lower
}

// capped returns a finding, or a graver one that judge gets from a policy's ceiling.
func (s *Set) capped(found event.Finding, judge func(*Set) event.Finding) event.Finding {
	for _, limit := range s.policies {
		// If the preset and the policy object equally, name the policy: no allow rule
		// of the user's can lift its ceiling.
		f := judge(limit)
		if f.Verdict > found.Verdict || f.Verdict == found.Verdict && f.Verdict > event.Allow && found.By == event.ByPreset && !s.Planning {
			found = f
		}
	}
	return found
}

// mayOpen reports whether every policy lets a place be opened to commands.
func (s *Set) mayOpen(kind abi.EffectKind, g Glob) bool {
	return s.Workspace.Holds(g.Base) || !slices.ContainsFunc(s.policies, func(limit *Set) bool {
		return !limit.onlyHosts && !slices.ContainsFunc(limit.Globs(kind, event.Allow), func(open Glob) bool { return open == g || open.Covers(g.Base) })
	})
}

// ceiling returns the mildest finding that the preset leaves possible, if it sets one.
func (s *Set) ceiling(e abi.Effect) event.Finding {
	switch {
	case s.Preset > ReadOnly:
	case e.Kind == abi.Write:
		return s.byPreset(event.Deny, "nothing may be written")
	case e.Kind == abi.Unconfined:
		return s.byPreset(event.Deny, "a command outside the OS sandbox could write")
	case e.Kind == abi.Port:
		return s.byPreset(event.Deny, "no port is forwarded")
	case e.Process:
		return s.byPreset(event.Ask, Describe(e)+" could change something elsewhere")
	case e.Kind == abi.HTTP && s.Planning && e.Method != "GET" && e.Method != "HEAD":
		return s.byPreset(event.Deny, "a request that could change something must wait for the plan")
	case e.Kind == abi.Shell && s.External:
		return s.byPreset(event.Ask, "the container does not keep "+Describe(e)+" from writing")
	}
	return event.Finding{}
}
