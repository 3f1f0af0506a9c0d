package recipe

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/rule"
)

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

// Cap puts a set of rules under each policy's highest preset.
func (ps Policies) Cap(rules *rule.Set) *rule.Set {
	for _, p := range ps {
		rules = rules.Under(p.MaxPreset, p.presetAt.String(), Policies{p}.Rules(event.Allow))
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

// PermitServer says why an MCP server may not be used, if it may not.
func (ps Policies) PermitServer(s Server, getenv func(string) string) error {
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
