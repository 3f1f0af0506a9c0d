package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/rule"
)

// machinePolicy is a variable for tests alone: nothing that a user sets moves it.
var machinePolicy = dirs.Policy

// Policy is one policy file, with those that it extends.
type Policy struct {
	// Name is what messages call the file.
	Name      string
	MaxPreset rule.Preset
	// Rules that allow only lift the ceiling of MaxPreset.
	Rules  []rule.Rule
	Budget Budget
	// Price is the least that tokens count for.
	Price *Price
	// ModelEndpoints, MCPServers and SigningKeys limit nothing if they are nil.
	// An empty list permits nothing.
	ModelEndpoints, MCPServers, SigningKeys []string
	// ExternalConfinement permits confine = "external", and UnconfinedServers confine = false under [[mcp]].
	ExternalConfinement, UnconfinedServers bool
	// Network is the most that a recipe may have. Short of the whole network, processes
	// reach only the hosts that Rules allow.
	Network Network
	// ShellLimits are upper bounds, where they are not zero.
	ShellLimits ShellLimits
	// Off lists the keys of memory and retrieval that it turns off.
	Off []string

	guests []Guest
	signed []signed
	// The places of keys, for messages.
	presetAt, endpointsAt, serversAt, keysAt, externalAt, unconfinedAt, networkAt, costAt tomlfile.Place
}

type policyTable struct {
	MaxPreset           string   `toml:"max_preset"`
	ModelEndpoints      []string `toml:"model_endpoints"`
	MCPServers          []string `toml:"mcp_servers"`
	ExternalConfinement bool     `toml:"external_confinement"`
	UnconfinedServers   bool     `toml:"unconfined_servers"`
	SigningKeys         []string `toml:"signing_keys"`
}

// policies reads the machine's policy, if there is one, and the named ones.
func (b *builder) policies(from Sources) error {
	named := from.Policies
	// Whatever may be there and cannot be read, such as a broken link, is an error.
	if path := machinePolicy(); !from.Candidate && !certainlyAbsent(path) {
		named = slices.Concat([]string{path}, named)
	}
	seen := map[identity]bool{}
	for _, name := range named {
		if bundle.IsRef(name) {
			return fmt.Errorf("a policy is a file; to obey a bundle, write one with extends = [%q]", name)
		}
		file, err := locate(nil, name)
		if err != nil {
			return err
		}
		if id := file.identity(); !seen[id] {
			seen[id] = true
			if err := b.addPolicy(file); err != nil {
				return fmt.Errorf("%w\nnothing runs while the policy %s does not load", err, name)
			}
		}
	}
	return nil
}

// certainlyAbsent reports whether it is certain that nothing is at a path.
func certainlyAbsent(path string) bool {
	_, err := os.Lstat(path)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return false
	}
	_, link := os.Lstat(filepath.Dir(path))
	_, target := os.Stat(filepath.Dir(path))
	return link != nil || target == nil
}

func (b *builder) addPolicy(file location) error {
	p := &Policy{Name: file.name, MaxPreset: rule.DangerFullAccess}
	own := &builder{reader: b.reader, merged: map[identity]bool{}, policy: p, recipe: Recipe{Policies: b.recipe.Policies}}
	if err := own.mergeTop(file); err != nil {
		return err
	}
	if err := p.checkSigned(b.recipe.Policies); err != nil {
		return err
	}
	r := &own.recipe
	p.Rules, p.Budget, p.Price, p.guests, p.costAt = r.Rules, r.Budget, r.Model.Price, r.Guests, own.costAt
	// With no sandbox, or with the network, a command could do what such a policy forbids.
	open := p.MaxPreset == rule.DangerFullAccess && !slices.ContainsFunc(p.Rules, func(r rule.Rule) bool {
		return r.Verdict != event.Allow && r.Tool == string(abi.Unconfined)
	})
	if !p.externalAt.Exists() {
		p.ExternalConfinement = open
	}
	if !p.networkAt.Exists() {
		p.Network, p.networkAt = NetworkByRules, tomlfile.Named(p.Name)
		if open {
			p.Network = WholeNetwork
		}
	}
	// A server outside the sandbox would get around each of these.
	if !p.unconfinedAt.Exists() {
		p.UnconfinedServers = open && p.ExternalConfinement && p.Network == WholeNetwork
	}
	p.ShellLimits = r.Shell.Limits
	for _, f := range r.Files {
		f.Policy = true
		b.recipe.Files = append(slices.DeleteFunc(b.recipe.Files, f.same), f)
	}
	b.recipe.Policies = append(b.recipe.Policies, p)
	b.recipe.Warnings = append(b.recipe.Warnings, r.Warnings...)
	return nil
}

// policySettings turns a recipe's settings into a policy's. There, tightens
// marks the keys that a policy can have.
func (b *builder) policySettings(l *layer, settings []setting) []setting {
	p, t := b.policy, l.Policy
	highest := func(name string) merge {
		preset, err := rule.ParsePreset(name)
		return savePlace(&p.presetAt, setParsed(&p.MaxPreset, preset, err))
	}
	for i := range settings {
		s := &settings[i]
		switch s.key {
		case "permissions.preset":
			s.merge = highest(l.Permissions.Preset)
		case "shell.network":
			s.merge = savePlace(&p.networkAt, setNetwork(&p.Network, l.Shell))
		case memoryKey, retrievalKey, providerKey, embeddingsKey:
			// These tighten already, with the value that turns them off.
			s.merge = func(tomlfile.Place) error {
				p.Off = append(p.Off, s.key)
				return nil
			}
			continue
		case "extends", "guest", "model.price", "permissions.allow", "permissions.ask", "permissions.deny", "shell.limits.memory", "shell.limits.processes":
		default:
			s.tightens = strings.HasPrefix(s.key, "budget.")
			continue
		}
		s.tightens = true
	}
	return slices.Concat(settings, []setting{
		{"policy.signing_keys", savePlace(&p.keysAt, setList(&p.SigningKeys, t.SigningKeys, checkKey)), true},
		{"policy.max_preset", highest(t.MaxPreset), true},
		{"policy.model_endpoints", savePlace(&p.endpointsAt, setList(&p.ModelEndpoints, t.ModelEndpoints, checkAddressPattern)), true},
		{"policy.mcp_servers", savePlace(&p.serversAt, setList(&p.MCPServers, t.MCPServers, checkServerPattern)), true},
		{"policy.external_confinement", savePlace(&p.externalAt, set(&p.ExternalConfinement, t.ExternalConfinement)), true},
		{"policy.unconfined_servers", savePlace(&p.unconfinedAt, set(&p.UnconfinedServers, t.UnconfinedServers)), true},
	})
}

// applyPolicies tightens the recipe to its policies. The policies' rules, guests and
// budgets reach a sub-agent through its parent.
func (b *builder) applyPolicies() {
	r := &b.recipe
	r.Model.forbidden = r.Policies.PermitEndpoint(r.Model.BaseURL)
	for i, s := range r.Servers {
		if err := r.Policies.PermitUnconfinedServers(); s.Unconfined && err != nil {
			b.warn("%s: confine = false is left out: %v", s.Origin, err)
			r.Servers[i].Unconfined = false
		}
	}
	r.Servers = slices.DeleteFunc(r.Servers, func(s Server) bool {
		err := r.Policies.PermitServer(s, b.getenv)
		if err != nil {
			b.warn("%s: %v, so it is left out", s.Origin, err)
		}
		return err != nil
	})
	for _, p := range r.Policies {
		r.Model.Price = higherPrice(r.Model.Price, p.Price)
		if p.costAt.Exists() {
			b.costAt = p.costAt
		}
		b.turnOff(p)
		if b.parent == nil {
			b.applyCeilings(p)
		}
	}
	if b.parent == nil {
		r.addPolicyGuests()
	}
}

func (b *builder) applyCeilings(p *Policy) {
	r := &b.recipe
	if r.Preset > p.MaxPreset {
		b.warn("the preset is %s, not %s: that is the highest that the policy permits (%s)", p.MaxPreset, r.Preset, p.presetAt)
		r.Preset = p.MaxPreset
	}
	if r.Shell.External && !p.ExternalConfinement {
		b.warn(`confine = "external" is left out: the policy (%s) does not have external_confinement = true`, p.Name)
		r.Shell.External = false
	}
	if r.Shell.Network > p.Network {
		switch {
		case p.Network == NetworkByRules:
			b.warn("confined commands reach only hosts that the policy allows: the policy (%s) does not have network = true", p.networkAt)
		case r.Shell.Network == WholeNetwork: // the default is lowered with no warning
			b.warn("confined commands get no network: the policy (%s) has network = false", p.networkAt)
		}
		r.Shell.Network = p.Network
	}
	b.lowerShellLimits(p)
	b.lowerBudget("", &r.Budget.Turn, p.Budget.Turn, defaults().Budget.Turn, p)
	b.lowerBudget("session.", &r.Budget.Session, p.Budget.Session, Limits{}, p)
}

// lowerShellLimits warns only if it lowers a limit that was not the default.
func (b *builder) lowerShellLimits(p *Policy) {
	asked := b.recipe.Shell.Limits
	now := asked.within(ShellLimits{cmp.Or(p.ShellLimits.Memory, asked.Memory), cmp.Or(p.ShellLimits.Processes, asked.Processes)})
	if asked.Memory != 0 && now.Memory != asked.Memory || asked.Processes != 0 && now.Processes != asked.Processes {
		b.warn("a command's limits are %s, not %s: that is the most that the policy permits (%s)", now, asked, p.Name)
	}
	b.recipe.Shell.Limits = now
}

// lowerBudget lowers l to a ceiling, and warns of each lowered limit that was not the default.
func (b *builder) lowerBudget(table string, l *Limits, ceiling, usual Limits, p *Policy) {
	asked := l.allPairs(table)
	l.lower(ceiling)
	for i, now := range l.allPairs(table) {
		if was := asked[i]; was != now && was != usual.allPairs(table)[i] {
			b.warn("the budget is %s, not %s: that is the most that the policy permits (%s)", now, was, p.Name)
		}
	}
}

func higherPrice(a, b *Price) *Price {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return &Price{max(a.Input, b.Input), max(a.Cached, b.Cached), max(a.Output, b.Output)}
}

// addPolicyGuests puts the policies' guests first. A recipe's guest never takes
// the place of one: if it is the same it is dropped, and if it only has the same
// name, the policy's gets another, and keeps the names of its tools.
func (r *Recipe) addPolicyGuests() {
	var n int
	for i, p := range r.Policies {
		for _, g := range p.guests {
			g.Policy, g.Rank = true, secretsRank+len(r.Policies)-i
			if slices.ContainsFunc(r.Guests[:n], g.sameAs) {
				continue
			}
			r.Guests = slices.DeleteFunc(r.Guests, g.sameAs)
			for r.guest(g.Name) != nil {
				g.Name, g.FirstName = "policy-"+g.Name, cmp.Or(g.FirstName, g.Name)
			}
			r.Guests = slices.Insert(r.Guests, n, g)
			n++
		}
	}
}

// The keys with which a policy can turn something off.
const (
	memoryKey     = "memory.enabled"
	retrievalKey  = "retrieval.enabled"
	providerKey   = "retrieval.provider"
	embeddingsKey = "retrieval.embeddings.model"
)

// turnOff holds memory and retrieval to a policy, for a sub-agent too.
func (b *builder) turnOff(p *Policy) {
	r := &b.recipe.Retrieval
	for _, key := range p.Off {
		before := *r
		switch key {
		case memoryKey: // It is on by default, so nobody is warned.
			b.recipe.Memory.Off = true
		case retrievalKey:
			r.Enabled = false
		case providerKey:
			r.Provider = false
		case embeddingsKey:
			r.Embeddings.Model = ""
		}
		if *r != before {
			b.warn("%s is left out: the policy %s turns it off", key, p.Name)
		}
	}
}

// Policies all apply: what any of them forbids is forbidden.
type Policies []*Policy

// Rules returns the policies' rules with the given verdicts.
func (ps Policies) Rules(verdicts ...event.Verdict) (rules []rule.Rule) {
	for _, p := range ps {
		for _, r := range p.Rules {
			if slices.Contains(verdicts, r.Verdict) {
				rules = append(rules, r)
			}
		}
	}
	return rules
}

// Cap puts a set of rules under each policy's highest preset, and its hosts for processes.
func (ps Policies) Cap(rules *rule.Set) *rule.Set {
	for _, p := range ps {
		rules = rules.Under(p.MaxPreset, p.presetAt.String(), Policies{p}.Rules(event.Allow))
		switch p.Network {
		case NoNetwork:
			rules = rules.OnlyHosts(p.networkAt.String(), nil)
		case NetworkByRules:
			rules = rules.OnlyHosts(p.networkAt.String(), Policies{p}.Rules(event.Allow))
		case WholeNetwork:
		}
	}
	return rules
}

// Lower returns the preset, or the highest below it that the policies permit.
func (ps Policies) Lower(preset rule.Preset) rule.Preset {
	for _, p := range ps {
		preset = min(preset, p.MaxPreset)
	}
	return preset
}

// PermitPreset says why a preset cannot be chosen, if it cannot.
func (ps Policies) PermitPreset(preset rule.Preset) error {
	for _, p := range ps {
		if preset > p.MaxPreset {
			return fmt.Errorf("the policy (%s) permits no preset above %s", p.presetAt, p.MaxPreset)
		}
	}
	return nil
}

// PermitEndpoint says why no text may be sent to a model's server, if none may.
func (ps Policies) PermitEndpoint(address string) error {
	for _, p := range ps {
		if p.ModelEndpoints != nil && !slices.ContainsFunc(p.ModelEndpoints, func(pattern string) bool { return addressFits(pattern, address) }) {
			return fmt.Errorf("the policy (%s) does not permit the model endpoint %s; it permits %s",
				p.endpointsAt, withoutSecrets(address), cmp.Or(strings.Join(p.ModelEndpoints, ", "), "none"))
		}
	}
	return nil
}

// PermitUnconfinedServers says why no MCP server may run outside the OS sandbox, if none may.
func (ps Policies) PermitUnconfinedServers() error {
	for _, p := range ps {
		if !p.UnconfinedServers {
			return fmt.Errorf("the policy (%s) does not have unconfined_servers = true", p.Name)
		}
	}
	return nil
}

// PermitServer says why an MCP server may not be used, if it may not.
func (ps Policies) PermitServer(s Server, getenv func(string) string) error {
	if err := ps.PermitUnconfinedServers(); s.Unconfined && err != nil {
		return fmt.Errorf("the MCP server %q must be confined: %w", s.Name, err)
	}
	expand := func(text string) string {
		if !s.Literal {
			text, _ = Expand(text, getenv) // a server that lacks a variable does not start
		}
		return text
	}
	fits := func(item string) bool {
		name, pattern := splitServerName(item)
		if name != "" && name != s.Name {
			return false
		}
		if s.URL != "" || isAddress(pattern) {
			return isAddress(pattern) && addressFits(pattern, expand(s.URL))
		}
		words := make([]string, len(s.Command))
		for i, word := range s.Command {
			words[i] = expand(word)
		}
		return commandFits(pattern, words, s.Env)
	}
	for _, p := range ps {
		if p.MCPServers != nil && !slices.ContainsFunc(p.MCPServers, fits) {
			return fmt.Errorf("the policy (%s) does not permit the MCP server %q (it permits %s)",
				p.serversAt, s.Name, cmp.Or(strings.Join(p.MCPServers, ", "), "none"))
		}
	}
	return nil
}

// splitServerName takes off the "NAME: " with which a policy fixes what a recipe
// calls a server, and so which rules bind its tools.
func splitServerName(item string) (name, pattern string) {
	if name, pattern, named := strings.Cut(item, ": "); named && validName(name) {
		return name, strings.TrimSpace(pattern)
	}
	return "", item
}

func isAddress(pattern string) bool {
	return strings.HasPrefix(pattern, "http://") || strings.HasPrefix(pattern, "https://")
}

func checkAddressPattern(at tomlfile.Place, pattern string) error {
	if u, err := url.Parse(pattern); err != nil || !isAddress(pattern) || u.Hostname() == "" || u.User != nil || strings.ContainsAny(pattern, "?#") {
		return at.Errorf(`%q takes addresses such as "https://llm.example.com/v1", with no login or query; * stands for any part of the host's name or of the path`, at.Path())
	}
	return nil
}

func checkServerPattern(at tomlfile.Place, item string) error {
	_, pattern := splitServerName(item)
	if isAddress(pattern) {
		return checkAddressPattern(at, pattern)
	}
	_, command := splitAssignments(pattern)
	if _, err := rule.Parse("shell("+command+")", event.Allow, ""); err != nil {
		return at.Errorf(`%q takes addresses and commands, such as "https://mcp.example.com/*" or "docs: npx docs-server@1.2.0 *", not %q`, at.Path(), item)
	}
	return nil
}

// addressFits matches the host and the path apart, so that a * in one takes in
// nothing of the other.
func addressFits(pattern, address string) bool {
	want, _ := url.Parse(pattern) // checked on loading
	got, err := url.Parse(address)
	if err != nil || got.Scheme != want.Scheme || port(got) != port(want) || strings.Contains(got.Path, "..") {
		return false
	}
	path := strings.TrimRight(got.Path, "/")
	return rule.MatchName(strings.ToLower(want.Hostname()), strings.ToLower(got.Hostname())) &&
		(rule.MatchName(strings.TrimRight(want.Path, "/"), path) || rule.MatchName(want.Path, path+"/"))
}

func port(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

func withoutSecrets(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "that is set"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// commandFits matches a command as an allow rule would. A variable can make a
// program load other code, so each that env gives a value must fit one of the
// NAME=VALUE words at the pattern's start.
func commandFits(pattern string, words, env []string) bool {
	assignments, command := splitAssignments(pattern)
	return rule.MatchCommand(command, words) && !slices.ContainsFunc(env, func(entry string) bool {
		return strings.Contains(entry, "=") && !slices.ContainsFunc(assignments, func(want string) bool { return rule.MatchName(want, entry) })
	})
}

func splitAssignments(pattern string) (assignments []string, command string) {
	for {
		word, rest, _ := strings.Cut(strings.TrimSpace(pattern), " ")
		if name, _, assigns := strings.Cut(word, "="); !assigns || !envName.MatchString(name) {
			return assignments, pattern
		}
		assignments, pattern = append(assignments, word), rest
	}
}
