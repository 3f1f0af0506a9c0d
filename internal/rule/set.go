package rule

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/text/clip"
	"github.com/bridle/bridle/internal/workspace"
)

// MCPPrefix starts the name of every tool of an MCP server. What such a tool
// does is beyond the gate's sight, so the lesser presets ask about it.
const MCPPrefix = "mcp__"

// Set is a session's rules and preset, bound to its workspace. It never changes.
type Set struct {
	Workspace workspace.Workspace
	Preset    Preset
	// External says that a container, not Bridle, confines commands.
	External bool
	// Planning, under the read-only preset, also asks about whatever might write
	// elsewhere, even if a rule allows it.
	Planning bool
	rules    []bound
	// policies are the ceilings that policies set, and origin is where one was set.
	policies []*Set
	origin   string
	// onlyHosts marks a ceiling that limits nothing but where processes may connect.
	onlyHosts bool
	// enclosures are what [Set.Enclosures] returns.
	enclosures []string
}

// bound is a rule that is ready to match effects.
type bound struct {
	Rule
	path  pathPattern
	match func(abi.Effect) match
	// byPath says that match only asks path.
	byPath bool
	// narrowing marks a sub-agent's own rule, which opens no private address.
	narrowing bool
	// request is the pattern of an http rule.
	request requestPattern
}

// NewSet binds rules that [Parse] made.
func NewSet(w workspace.Workspace, preset Preset, external bool, rules []Rule) *Set {
	s := &Set{Workspace: w, Preset: max(preset, ReadOnly), External: external, rules: make([]bound, 0, len(rules))}
	var links workspace.Resolver
	for _, r := range rules {
		s.rules = append(s.rules, bind(r, w, &links))
	}
	return s
}

func bind(r Rule, w workspace.Workspace, links *workspace.Resolver) bound {
	b := bound{Rule: r, match: func(abi.Effect) match { return yes }}
	wide := r.Verdict != event.Allow
	switch kind := abi.EffectKind(r.Tool); {
	case r.Pattern == "":
		b.path.globs = []Glob{{Base: "/"}}
		b.match = func(e abi.Effect) match { return sure(wide || !e.Process) }
	case kind == abi.Port:
		b.match = func(e abi.Effect) match {
			return sure(MatchName(r.Pattern, e.URL[strings.LastIndexByte(e.URL, ':')+1:]))
		}
	case kind == abi.Read || kind == abi.Write:
		p := bindPath(r.Pattern, w, wide, links)
		b.path = p
		b.byPath = true
		b.match = func(e abi.Effect) match { return sure(p.matches(e.Path, absolute(e.Path, w))) }
	case kind == abi.HTTP:
		p, _ := parseRequest(r.Pattern) // Parse has checked it
		b.request = p
		b.match = func(e abi.Effect) match { return sure(p.matches(e, wide)) }
	default:
		p, _ := parseCommand(r.Pattern) // Parse has checked it
		b.match = p.exactly
		if wide {
			b.match = p.widely
		}
	}
	return b
}

func sure(matched bool) match {
	if matched {
		return yes
	}
	return no
}

// Judge returns the gravest finding on the use of a tool and on its effects.
func (s *Set) Judge(tool string, effects []abi.Effect) event.Finding {
	gravest := s.judgeTool(tool)
	for _, e := range effects {
		// Of two equal findings, a rule's tells the user more than the preset's.
		f := s.JudgeEffect(e)
		if f.Verdict > gravest.Verdict || f.Verdict == gravest.Verdict && gravest.By == event.ByPreset && f.By == event.ByRule {
			gravest = f
		}
	}
	return gravest
}

// JudgeAny returns the mildest finding that any call of a tool can get, given
// the kinds of effect that all its calls have.
func (s *Set) JudgeAny(tool string, always []abi.EffectKind) event.Finding {
	gravest := s.judgeTool(tool)
	for _, kind := range always {
		for _, f := range []event.Finding{s.judgeTool(string(kind)), s.ceiling(abi.Effect{Kind: kind})} {
			if f.Verdict > gravest.Verdict {
				gravest = f
			}
		}
	}
	return gravest
}

func (s *Set) judgeTool(tool string) event.Finding {
	var found event.Finding
	for _, r := range s.rules {
		if r.Pattern == "" && r.Verdict > found.Verdict && MatchName(r.Tool, tool) {
			found = r.finding(r.Verdict, "")
		}
	}
	switch {
	case found.Verdict < event.Ask && s.Planning && strings.HasPrefix(tool, MCPPrefix):
		found = s.byPreset(event.Ask, "an MCP tool might change something")
	case found.Verdict != 0:
	case strings.HasPrefix(tool, MCPPrefix) && s.Preset != DangerFullAccess:
		found = s.byPreset(event.Ask, s.noRule()+" allows the MCP tool "+tool)
	default:
		found = s.byPreset(event.Allow, "")
	}
	return s.capped(found, func(limit *Set) event.Finding { return limit.judgeTool(tool) })
}

// JudgeEffect returns the finding on one effect: deny beats ask beats allow
// beats the preset, and no rule lifts a ceiling.
func (s *Set) JudgeEffect(e abi.Effect) event.Finding {
	if !slices.Contains(EffectNames, string(e.Kind)) {
		return event.Finding{Verdict: event.Deny, By: event.ByHost, Reason: fmt.Sprintf("this version of Bridle knows no effect of the kind %.40q", e.Kind)}
	}
	found, matched := s.Match(e)
	if !matched {
		found = s.unmatched(e)
	}
	if limit := s.ceiling(e); limit.Verdict > found.Verdict {
		found = limit
	}
	return s.capped(found, func(limit *Set) event.Finding { return limit.JudgeEffect(e) })
}

// unmatched returns the preset's finding on an effect that no rule matches.
func (s *Set) unmatched(e abi.Effect) event.Finding {
	switch {
	case s.onlyHosts && e.Process:
		return event.Finding{Verdict: event.Deny, By: event.ByRule, Name: "shell.network", Origin: s.origin, Reason: "the policy does not allow " + Describe(e)}
	case s.Preset == DangerFullAccess:
	case e.Kind == abi.Unconfined:
		return s.byPreset(event.Ask, Describe(e)+" would run outside the OS sandbox")
	case e.Kind == abi.HTTP:
		return s.byPreset(event.Ask, s.noRule()+" allows "+Describe(e))
	case s.Workspace.None && (e.Kind == abi.Read || e.Kind == abi.Write) && !strings.HasPrefix(e.Path, workspace.TempName):
		return s.byPreset(event.Ask, Describe(e)+" is in no workspace, since Bridle was started in the home folder or above it")
	case outside(e.Path):
		return s.byPreset(event.Ask, Describe(e)+" is outside the workspace")
	case s.changesSecret(e):
		return s.byPreset(event.Ask, Describe(e)+" is a secret file")
	}
	return s.byPreset(event.Allow, "")
}

// Leaves reports whether an effect lies outside the workspace or the OS sandbox.
func Leaves(e abi.Effect) bool {
	return e.Kind == abi.Unconfined || outside(e.Path) || e.Process && SpellsAddress(e)
}

// Match returns the finding of the gravest rule that matches an effect, if any.
func (s *Set) Match(e abi.Effect) (found event.Finding, matched bool) {
	var full string // made once, since most rules are about paths
	for i := range s.rules {
		r, fit := &s.rules[i], no
		switch {
		case r.Verdict <= found.Verdict || !r.governs(e.Kind):
		case r.byPath:
			if full == "" {
				full = absolute(e.Path, s.Workspace)
			}
			fit = sure(r.path.matches(e.Path, full))
		default:
			fit = r.match(e)
		}
		switch fit {
		case yes:
			found = r.finding(r.Verdict, "it covers "+Describe(e))
		case maybe:
			found = r.finding(event.Ask, "a word of "+Describe(e)+" cannot be known before it runs")
		}
	}
	return found, found.Verdict != 0
}

// Matching returns every rule that bears on a call, whether or not it decides.
func (s *Set) Matching(tool string, effects []abi.Effect) (rules []Rule) {
	for _, r := range s.rules {
		if r.Pattern == "" && MatchName(r.Tool, tool) ||
			slices.ContainsFunc(effects, func(e abi.Effect) bool { return r.governs(e.Kind) && r.match(e) != no }) {
			rules = append(rules, r.Rule)
		}
	}
	for _, limit := range s.policies {
		rules = append(rules, limit.Matching(tool, effects)...)
	}
	return rules
}

// NamesHost reports whether an allow or ask rule covers a request and spells
// out its host. Only then may the request reach a private address.
func (s *Set) NamesHost(e abi.Effect) bool {
	return slices.ContainsFunc(s.rules, func(r bound) bool {
		return r.opensHost() && r.match(e) == yes
	})
}

// NamesPort reports whether a rule for which [Set.NamesHost] holds spells out the port too.
func (s *Set) NamesPort(e abi.Effect) bool {
	return slices.ContainsFunc(s.rules, func(r bound) bool {
		return r.opensHost() && r.request.namesPort() && r.match(e) == yes
	})
}

// Globs returns the places that the read or write rules with the given
// verdicts cover, for the OS sandbox to mount.
func (s *Set) Globs(kind abi.EffectKind, verdicts ...event.Verdict) []Glob {
	var globs []Glob
	for _, r := range s.rules {
		if r.Tool == string(kind) && slices.Contains(verdicts, r.Verdict) {
			for _, g := range r.path.globs {
				if r.Verdict != event.Allow || s.mayOpen(kind, g) {
					globs = append(globs, g)
				}
			}
		}
	}
	return globs
}

func (r bound) governs(kind abi.EffectKind) bool { return r.Tool == string(kind) || r.Tool == "*" }

func (r bound) finding(verdict event.Verdict, reason string) event.Finding {
	if verdict == event.Allow {
		reason = ""
	}
	return event.Finding{Verdict: verdict, By: event.ByRule, Name: r.String(), Origin: r.Origin, Reason: reason}
}

func (s *Set) byPreset(verdict event.Verdict, reason string) event.Finding {
	f := event.Finding{Verdict: verdict, By: event.ByPreset, Name: s.Preset.String(), Origin: s.origin, Reason: reason}
	if s.Planning {
		f.Origin = "plan mode"
	}
	return f
}

func (s *Set) noRule() string {
	if s.origin != "" {
		return "no rule of the policy"
	}
	return "no rule"
}

// Describe names what an effect acts on, briefly.
func Describe(e abi.Effect) string {
	const longest = 200
	text := e.Path
	switch e.Kind {
	case abi.Shell, abi.Unconfined:
		text = "`" + strings.Join(e.Argv, " ") + "`"
	case abi.HTTP:
		text = e.Method + " " + e.URL
		if u, err := url.Parse(e.URL); err == nil && e.Method == Connect {
			text = "a connection to " + u.Host
		}
	case abi.Port:
		text = "forwarding " + e.URL
	}
	return clip.Bytes(text, longest)
}
