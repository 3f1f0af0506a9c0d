package setupcmd

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// This file has what check says of commands and MCP servers: what they reach, and what they hold.

var networkModes = map[recipe.Network]string{recipe.NoNetwork: "none", recipe.NetworkByRules: "rules", recipe.WholeNetwork: "whole"}

type shellReport struct {
	Confine string `json:"confine"`
	// Network says that commands have the whole network.
	Network     bool   `json:"network"`
	NetworkMode string `json:"network_mode"`
	// Hosts are the patterns of the allow rules through which commands connect unasked.
	Hosts       []string           `json:"hosts"`
	Credentials []credentialReport `json:"credentials"`
	Limits      commandLimits      `json:"limits"`
	Env         []string           `json:"env"`
}

type credentialReport struct {
	Host     string   `json:"host"`
	Env      string   `json:"env"`
	Commands []string `json:"commands,omitempty"`
	Origin   string   `json:"origin"`
}

type commandLimits struct {
	// Memory is in bytes.
	Memory    int64 `json:"memory,omitempty"`
	Processes int   `json:"processes,omitempty"`
}

func reportCommandLimits(l recipe.ShellLimits) commandLimits {
	return commandLimits{int64(l.Memory), l.Processes}
}

func newShellReport(r *recipe.Recipe, rules *rule.Set) shellReport {
	s := shellReport{
		Confine: "auto", Network: r.Shell.Network == recipe.WholeNetwork, NetworkMode: networkModes[r.Shell.Network],
		Hosts: []string{}, Credentials: []credentialReport{}, Limits: reportCommandLimits(r.Shell.Limits.InForce()), Env: app.OrEmpty(r.Shell.Env),
	}
	if r.Shell.External {
		s.Confine = "external"
	}
	for _, each := range httpAllowRules(r) {
		probe, applies := rule.Example(each.Pattern)
		if applies && whyNoProxy(r) == "" && rules.JudgeEffect(probe).Verdict == event.Allow && !slices.Contains(s.Hosts, each.Pattern) {
			s.Hosts = append(s.Hosts, each.Pattern)
		}
	}
	for _, c := range r.Shell.Credentials {
		s.Credentials = append(s.Credentials, credentialReport{c.Host, c.Env, c.Commands, c.Origin})
	}
	return s
}

func (s shellReport) rows(r *recipe.Recipe) (rows render.Table) {
	if whyNoProxy(r) == "" {
		rows = append(rows, render.Field("hosts", cmp.Or(strings.Join(s.Hosts, ", "), "none is allowed in advance")))
	}
	for _, c := range r.Shell.Credentials {
		rows = append(rows, render.Field("credential", c.String()))
	}
	return append(rows, render.Field("limits", r.Shell.Limits.String()))
}

func httpAllowRules(r *recipe.Recipe) []rule.Rule {
	return slices.DeleteFunc(slices.Clone(r.Rules), func(each rule.Rule) bool {
		return each.Verdict != event.Allow || each.Tool != string(abi.HTTP)
	})
}

// whyNoProxy returns "" if commands connect through the proxy.
func whyNoProxy(r *recipe.Recipe) string {
	switch {
	case r.Preset == rule.DangerFullAccess:
		return "the preset is " + r.Preset.String()
	case r.Shell.External:
		return `confine is "external"`
	case r.Shell.Network != recipe.NetworkByRules:
		return "network is " + r.Shell.Network.String()
	}
	return ""
}

func isUnconfined(r *recipe.Recipe, s recipe.Server) bool {
	noSandbox := r.Preset == rule.DangerFullAccess || r.Shell.External
	return s.URL == "" && (s.Unconfined || noSandbox && !s.Grants.Narrow())
}

// unconfinedServers goes by the main agent's preset for sub-agents too, since theirs is no higher.
func unconfinedServers(r *recipe.Recipe) []string {
	names := []string{}
	for recipes := []*recipe.Recipe{r}; len(recipes) > 0; recipes = recipes[1:] {
		for _, s := range recipes[0].Servers {
			if isUnconfined(r, s) && !slices.Contains(names, s.Name) {
				names = append(names, s.Name)
			}
		}
		for _, child := range recipes[0].Agents {
			recipes = append(recipes, child.Recipe)
		}
	}
	return names
}

// networkWarnings tell of credentials and allow rules that do not do what they seem to.
func networkWarnings(loaded *agent.Agent, rules *rule.Set) (warnings []string) {
	r := loaded.Recipe
	why := whyNoProxy(r)
	for _, c := range r.Shell.Credentials {
		warn := func(why string) {
			warnings = append(warnings, fmt.Sprintf("%s: no command can use the credential %s: %s", c.Origin, c, why))
		}
		probe, _ := rule.Example(c.Host)
		switch found := rules.JudgeEffect(probe); {
		case why != "":
			warn(why + ", so no proxy puts the token in")
		case found.Verdict == event.Deny && !rules.LooksInside(probe):
			warn(found.String())
		case strings.TrimSpace(os.Getenv(c.Env)) == "":
			warn(c.Env + " is not set")
		}
	}
	if why != "" {
		return warnings
	}
	// Where a guest makes requests, a rule may well be for that guest alone.
	for each := range loaded.All {
		if slices.ContainsFunc(each.Recipe.Guests, func(g recipe.Guest) bool { return len(g.Grants.HTTP) > 0 }) {
			return warnings
		}
	}
	for _, each := range httpAllowRules(r) {
		probe, applies := rule.Example(each.Pattern)
		switch found := rules.JudgeEffect(probe); {
		case !applies:
			warnings = append(warnings, fmt.Sprintf("%s: the allow rule %q opens nothing for commands; name a host, as in http(packages.example.com), "+
				"or a port of this machine, as in http(localhost:5432)", each.Origin, each))
		case found.Verdict == event.Deny && found.Name == "shell.network":
			warnings = append(warnings, fmt.Sprintf("%s: the allow rule %q opens nothing for commands, since the policy (%s) does not allow that too", each.Origin, each, found.Origin))
		}
	}
	return warnings
}
