package recipe

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/rule"
)

// Hold returns the recipe, tightened to the limits that a session had before this
// resume. Only the chosen flags can loosen those. kept describes each limit that
// the recipe would have dropped; if there is none, Hold returns r itself.
//
// A hook that has changed or is gone is an error, since Hold can neither tell
// whether new code is as strict, nor run code that a person removed. kept is
// returned with that error too.
func (r *Recipe) Hold(before event.Limits, chosen Flags) (_ *Recipe, kept []string, _ error) {
	h := &holder{chosen: chosen}
	held := *r
	h.hold(&held, before)
	switch {
	case len(h.lostHooks) > 0:
		return nil, h.kept, fmt.Errorf("it ran under the hooks of %s\n"+
			"to go on under the recipes and policies as they are now, give --accept-changes", strings.Join(h.lostHooks, ", and of "))
	case len(h.kept) == 0:
		return r, nil, nil
	}
	return &held, h.kept, nil
}

// holder changes no list of a recipe in place, so it works on a shallow copy.
type holder struct {
	chosen          Flags
	kept, lostHooks []string
	// dollars says that a budget in dollars is kept, which a lower price would stretch.
	dollars bool
}

func (h *holder) keep(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(h.kept, text) {
		h.kept = append(h.kept, text)
	}
}

func (h *holder) hold(r *Recipe, before event.Limits) {
	if highest := presetNamed(before.Preset); r.Preset > highest && h.chosen.Preset == "" {
		r.Preset = highest
		h.keep("the preset %s", highest)
	}
	h.holdRules(r, before.Rules)
	h.holdCeilings(r, before.Ceilings)
	h.holdBudget(r, before)
	h.holdShell(r, before)
	h.holdServers(r, before)
	h.checkHooks(r, before.Hooks)
	if before.Isolated && !r.Context.Isolated {
		r.Context.Isolated = true
		h.keep("isolated context")
	}
	if before.NoInstructions && r.Context.Instructions {
		r.Context.Instructions = false
		h.keep("instructions turned off")
	}
	if before.NoMemory && !r.Memory.Off {
		r.Memory.Off = true
		h.keep("memory turned off")
	}
	if before.Memory != r.Memory.Owner {
		r.Memory.Owner = before.Memory
		h.keep("its own memory")
	}
	h.holdAgents(r, before)
}

// presetNamed parses a preset. One that only a later version knows counts as read-only.
func presetNamed(name string) rule.Preset {
	preset, _ := rule.ParsePreset(name)
	return max(preset, rule.ReadOnly)
}

func (h *holder) holdRules(r *Recipe, before []event.Rule) {
	chosen := func(text string) bool {
		return slices.ContainsFunc(h.chosen.Allow, func(given string) bool { return SameRule(given, text) })
	}
	r.Rules = slices.DeleteFunc(slices.Clone(r.Rules), func(now rule.Rule) bool {
		text := now.String()
		had := slices.ContainsFunc(before, func(old event.Rule) bool { return old.Verdict == event.Allow && old.Rule == text })
		if now.Verdict != event.Allow || had || chosen(text) {
			return false
		}
		h.keep("no allow rule %s", text)
		return true
	})
	ofPolicies := r.Policies.Rules(event.Ask, event.Deny)
	for _, old := range before {
		covers := func(now rule.Rule) bool { return now.Verdict >= old.Verdict && now.String() == old.Rule }
		if old.Verdict == event.Allow || slices.ContainsFunc(r.Rules, covers) || slices.ContainsFunc(ofPolicies, covers) || chosen(old.Rule) {
			continue
		}
		kept, err := rule.Parse(old.Rule, old.Verdict, strings.TrimSuffix(old.Origin, keptMark)+keptMark)
		if err != nil { // a later version wrote it
			kept = rule.Rule{Verdict: event.Deny, Tool: "*", Origin: err.Error()}
		}
		r.Rules = append(r.Rules, kept)
		r.keptRules++
		h.keep("the %s rule %s", old.Verdict, old.Rule)
	}
}

// keptMark ends the origin of a limit that comes from the session's past, not from a file.
const keptMark = ", kept by the session"

// SameRule reports whether two texts spell one rule.
func SameRule(a, b string) bool {
	first, errA := rule.Parse(a, event.Allow, "")
	second, errB := rule.Parse(b, event.Allow, "")
	return errA == nil && errB == nil && first == second
}

// holdCeilings adds each earlier ceiling that no policy has now, as one more policy.
func (h *holder) holdCeilings(r *Recipe, before []event.Ceiling) {
	for _, old := range before {
		same := func(p *Policy) bool {
			now := p.ceiling()
			now.Policy = old.Policy
			now.OnlyHosts = now.OnlyHosts && old.OnlyHosts
			now.ConfinesServers = now.ConfinesServers && old.ConfinesServers
			return reflect.DeepEqual(now, old)
		}
		if slices.ContainsFunc(r.Policies, same) {
			continue
		}
		at := tomlfile.Named(old.Policy + keptMark)
		p := &Policy{
			Name: old.Policy, MaxPreset: presetNamed(old.MaxPreset), ModelEndpoints: old.ModelEndpoints, MCPServers: old.MCPServers,
			Network: WholeNetwork, UnconfinedServers: !old.ConfinesServers,
			presetAt: at, endpointsAt: at, serversAt: at, networkAt: at,
		}
		if old.OnlyHosts {
			p.Network = NetworkByRules
		}
		for _, text := range old.Allow {
			if lift, err := rule.Parse(text, event.Allow, at.String()); err == nil {
				p.Rules = append(p.Rules, lift)
			}
		}
		r.Policies = append(slices.Clip(r.Policies), p)
		r.Preset = min(r.Preset, p.MaxPreset)
		r.Model.forbidden = r.Policies.PermitEndpoint(r.Model.BaseURL)
		h.keep("the ceiling that the policy %s had", old.Policy)
	}
}

func (h *holder) holdBudget(r *Recipe, before event.Limits) {
	pairs := slices.DeleteFunc(slices.Clone(before.Budget), func(pair string) bool {
		return slices.ContainsFunc(h.chosen.Budget, func(given string) bool { return BudgetKey(given) == BudgetKey(pair) })
	})
	h.dollars = h.dollars || slices.ContainsFunc(pairs, func(pair string) bool { return strings.HasSuffix(BudgetKey(pair), "cost_usd") })
	if old := before.Price; old != nil && h.dollars {
		price := higherPrice(r.Model.Price, new(Price(*old)))
		if r.Model.Price == nil || *price != *r.Model.Price {
			r.Model.Price = price
			h.keep("the model's price")
		}
	}
	for _, pair := range pairs {
		lower, _ := r.Tighten([]string{pair}) // the recipe may have gone lower since
		if lower != r.Budget {
			r.Budget = lower
			h.keep("the budget %s", pair)
		}
	}
}

func (h *holder) holdShell(r *Recipe, before event.Limits) {
	if r.Shell.External && !before.External && h.chosen.Confine == "" {
		r.Shell.External = false
		h.keep("the OS sandbox")
	}
	had := shellOf(before)
	if r.Shell.Network > had.Network {
		r.Shell.Network = had.Network
		if had.Network == NoNetwork {
			h.keep("no network for commands")
		} else {
			h.keep("the network only by rules")
		}
	}
	if lower := r.Shell.Limits.within(had.Limits); lower != r.Shell.Limits {
		r.Shell.Limits = lower
		h.keep("a command's limits of %s", lower)
	}
	if left, cut := credentialsWithin(r.Shell.Credentials, had.Credentials); len(cut) > 0 {
		r.Shell.Credentials = left
		for _, c := range cut {
			h.keep("no new or wider credential %s for %s", c.Env, c.Host)
		}
	}
	if left, added := splitEnv(r.Shell.Env, had.Env); len(added) > 0 {
		r.Shell.Env = left
		h.keep("no %s for commands", strings.Join(added, " or "))
	}
}

// holdServers leaves out the MCP servers that are new, since one gets what the model
// sends it. The others keep their confinement.
func (h *holder) holdServers(r *Recipe, before event.Limits) {
	r.Servers = slices.DeleteFunc(slices.Clone(r.Servers), func(s Server) bool {
		if slices.Contains(before.Servers, s.part()) {
			return false
		}
		h.keep("no new or changed MCP server %s", s.Name)
		return true
	})
	for i, s := range r.Servers {
		had, confined := before.ConfinedServers[s.Name]
		if !confined {
			continue
		}
		if s.Unconfined {
			h.keep("the OS sandbox around the MCP server %s", s.Name)
		}
		hold := func(effect string, now, old []string) []string {
			left, narrowed := patternsWithin(now, old)
			if narrowed {
				h.keep("no wider grants.%s for the MCP server %s", effect, s.Name)
			}
			return left
		}
		r.Servers[i].Unconfined = false
		r.Servers[i].Grants = ServerGrants{
			Read:  hold("read", s.Grants.Read, had.Read),
			Write: hold("write", s.Grants.Write, had.Write),
			HTTP:  hold("http", s.Grants.HTTP, had.HTTP),
		}
	}
}

func (h *holder) checkHooks(r *Recipe, before []event.Part) {
	for _, old := range before {
		same := func(g Guest) bool {
			now := g.Part()
			return !g.Audit && (now.Digest == old.Digest || now.Default && old.Default && now.Name == old.Name)
		}
		if slices.ContainsFunc(r.Guests, same) {
			continue
		}
		fate := "is gone (put it back, or name its file with --recipe or --policy)"
		if slices.ContainsFunc(r.Guests, func(g Guest) bool { return g.Part().Name == old.Name }) {
			fate = "has changed since"
		}
		h.lostHooks = append(h.lostHooks, fmt.Sprintf("the guest %q, which %s", old.Name, fate))
	}
}

// holdAgents holds each sub-agent to its own past. A new one has none, and only
// inherits what its parent is held to.
func (h *holder) holdAgents(r *Recipe, before event.Limits) {
	chosen := h.chosen
	h.chosen = Flags{Confine: chosen.Confine} // no other flag reaches a sub-agent's recipe
	defer func() { h.chosen = chosen }()
	r.Agents = slices.Clone(r.Agents)
	for i, a := range r.Agents {
		own, known := before.Agents[a.Name]
		if !known {
			own = a.Recipe.Limits()
			own.Servers, own.Price = nil, cmp.Or(own.Price, before.Price)
			own.Isolated, own.NoInstructions = before.Isolated, before.NoInstructions
		}
		child := *a.Recipe
		child.Shell = child.Shell.within(r.Shell)
		h.hold(&child, own)
		r.Agents[i].Recipe = &child
	}
}

// CheckEndpoints fails if resuming under the recipe would send a session's text to
// an endpoint that the session has not used before and that is not in allowed.
func (r *Recipe) CheckEndpoints(before event.Limits, allowed []string) error {
	if before.Endpoint == "" {
		return nil // it has no past to send
	}
	known := []string{"", ScriptEndpoint, before.Endpoint}
	for _, address := range allowed {
		known = append(known, withoutSecrets(trimEndpoint(address)))
	}
	if now := r.endpoint(); !slices.Contains(known, now) {
		return fmt.Errorf("its model was at %s, and is now at %s\n"+
			"set base_url or %s back; to send all that the session holds there, give --send-to %s", before.Endpoint, now, endpointEnv, now)
	}
	return r.checkOtherEndpoints(append(known, endpointsOf(before)...))
}

func (r *Recipe) checkOtherEndpoints(known []string) error {
	var errs []error
	check := func(whose, address string) {
		if !slices.Contains(known, address) {
			errs = append(errs, fmt.Errorf("%s would get its text at %s, an endpoint that it has not had\nto allow that, give --send-to %s", whose, address, address))
		}
	}
	check("embeddings", r.embeddingsEndpoint())
	for _, a := range r.Agents {
		check("the sub-agent "+a.Name, a.Recipe.endpoint())
		errs = append(errs, a.Recipe.checkOtherEndpoints(known))
	}
	return cmp.Or(errs...)
}

func endpointsOf(l event.Limits) []string {
	all := []string{l.Endpoint, l.Embeddings}
	for _, child := range l.Agents {
		all = append(all, endpointsOf(child)...)
	}
	return all
}

// ScriptEndpoint stands for the endpoint of a scripted model.
const ScriptEndpoint = "script"

// Limits returns the recipe's restraints as a journal records them, for a later
// [Recipe.Hold]. It leaves out the hooks and the sub-agents, since only a loaded
// guest says whether it has hooks.
func (r *Recipe) Limits() event.Limits {
	l := event.Limits{
		Preset: r.Preset.String(), Budget: slices.Concat(r.Budget.Turn.pairs(""), r.Budget.Session.pairs("session.")),
		External: r.Shell.External, Network: r.Shell.Network == WholeNetwork, NetworkByRules: r.Shell.Network == NetworkByRules, Env: r.Shell.Env,
		CommandMemory: int64(r.Shell.Limits.Memory), CommandProcesses: r.Shell.Limits.Processes,
		Isolated: r.Context.Isolated, NoInstructions: !r.Context.Instructions,
		NoMemory: r.Memory.Off, Memory: r.Memory.Owner,
		Endpoint: r.endpoint(), Embeddings: r.embeddingsEndpoint(),
	}
	if r.Model.Price != nil {
		l.Price = new(event.Price(*r.Model.Price))
	}
	for _, one := range r.Rules {
		l.Rules = append(l.Rules, event.Rule{Verdict: one.Verdict, Rule: one.String(), Origin: one.Origin})
	}
	for _, c := range r.Shell.Credentials {
		l.Credentials = append(l.Credentials, event.Credential{Host: c.Host, Env: c.Env, Scheme: c.Scheme, Header: c.Header, Commands: c.Commands})
	}
	for _, s := range r.Servers {
		l.Servers = append(l.Servers, s.part())
		if s.URL != "" || s.Unconfined {
			continue
		}
		if l.ConfinedServers == nil {
			l.ConfinedServers = map[string]event.ServerGrants{}
		}
		l.ConfinedServers[s.Name] = event.ServerGrants(s.Grants)
	}
	for _, p := range r.Policies {
		if p.MaxPreset < rule.DangerFullAccess || p.ModelEndpoints != nil || p.MCPServers != nil || p.Network < WholeNetwork || !p.UnconfinedServers {
			l.Ceilings = append(l.Ceilings, p.ceiling())
		}
	}
	return l
}

// shellOf returns the [shell] that a journal records.
func shellOf(l event.Limits) Shell {
	s := Shell{External: l.External, Env: l.Env, Limits: ShellLimits{tomlfile.Size(l.CommandMemory), l.CommandProcesses}}
	switch {
	case l.Network:
		s.Network = WholeNetwork
	case l.NetworkByRules:
		s.Network = NetworkByRules
	}
	for _, c := range l.Credentials {
		s.Credentials = append(s.Credentials, ShellCredential{Credential: Credential{c.Host, c.Env, c.Scheme, c.Header}, Commands: c.Commands})
	}
	return s
}

// endpoint is empty if no model is set up.
func (r *Recipe) endpoint() string {
	switch {
	case r.Model.Script != nil:
		return ScriptEndpoint
	case r.Model.Name == "":
		return ""
	}
	return withoutSecrets(r.Model.BaseURL)
}

func (r *Recipe) embeddingsEndpoint() string {
	if r.Retrieval.Embeddings.Model == "" {
		return ""
	}
	return withoutSecrets(r.Retrieval.Embeddings.BaseURL)
}

// Part identifies all of a guest that bears on what its hooks decide. Journals
// hold these digests, so a new setting may join one only where it is set.
func (g *Guest) Part() event.Part {
	name, may, limits := cmp.Or(g.FirstName, g.Name), g.Grants, g.Limits
	if g.isGuard() {
		// Only what differs from a guard's defaults counts, since a release may change those.
		usual := defaultGuest(g.Builtin)
		may.Rewrite = may.Rewrite != usual.Grants.Rewrite
		may.State = may.State != usual.Grants.State
		if limits.Time == usual.Limits.Time {
			limits.Time = 0
		}
		if limits.Memory == usual.Limits.Memory {
			limits.Memory = 0
		}
	}
	settings := fmt.Appendf(nil, "%q %s %d %t %q",
		[]string{name, g.Builtin, g.Component, g.SHA256, g.OnError}, g.Config,
		[]int64{int64(limits.Time), limits.Memory, limits.Output},
		[]bool{may.Rewrite, may.State, may.Clock, may.Prompt, may.Git, may.Tmux, may.Sessions, may.Memory},
		[][]string{may.Read, may.HTTP, may.Tools, may.Env})
	for _, c := range g.Credentials {
		settings = fmt.Appendf(settings, " %q %q", c.Host, c.Env)
	}
	return event.Part{Name: name, Digest: digest(settings), Default: g.IsDefault()}
}

// part identifies what a server is. It leaves out its tokens, which may be renewed, and
// its confinement, which may become tighter.
func (s Server) part() event.Part {
	command := slices.Clone(s.Command)
	if len(command) > 0 {
		command[0] = filepath.Base(command[0]) // its folder moves with the workspace
	}
	return event.Part{Name: s.Name, Digest: digest(fmt.Appendf(nil, "%q %q", command, s.URL))}
}

func (p *Policy) ceiling() event.Ceiling {
	c := event.Ceiling{
		Policy: p.Name, MaxPreset: p.MaxPreset.String(), ModelEndpoints: p.ModelEndpoints, MCPServers: p.MCPServers,
		OnlyHosts: p.Network < WholeNetwork, ConfinesServers: !p.UnconfinedServers,
	}
	for _, r := range (Policies{p}).Rules(event.Allow) {
		c.Allow = append(c.Allow, r.String())
	}
	return c
}
