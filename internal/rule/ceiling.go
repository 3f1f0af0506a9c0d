package rule

import (
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
)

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
		return !slices.ContainsFunc(limit.Globs(kind, event.Allow), func(open Glob) bool { return open == g || open.Covers(g.Base) })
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
	case e.Kind == abi.HTTP && s.Planning && e.Method != "GET" && e.Method != "HEAD":
		return s.byPreset(event.Deny, "a request that could change something must wait for the plan")
	case e.Kind == abi.Shell && s.External:
		return s.byPreset(event.Ask, "the container does not keep "+Describe(e)+" from writing")
	}
	return event.Finding{}
}
