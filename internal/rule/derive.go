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
