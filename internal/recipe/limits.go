package recipe

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/rule"
)

// ScriptEndpoint stands for the endpoint of a scripted model.
const ScriptEndpoint = "script"

// Limits returns the recipe's restraints as a journal records them, for a later
// [Recipe.Hold]. It leaves out the hooks and the sub-agents, since only a loaded
// guest says whether it has hooks.
func (r *Recipe) Limits() event.Limits {
	l := event.Limits{
		Preset: r.Preset.String(), Budget: slices.Concat(r.Budget.Turn.pairs(""), r.Budget.Session.pairs("session.")),
		External: r.Shell.External, Network: r.Shell.Network, Env: r.Shell.Env,
		Isolated: r.Context.Isolated, NoInstructions: !r.Context.Instructions,
		NoMemory: r.Memory.Off, Memory: event.Owner(r.Memory.Owner),
		Endpoint: r.endpoint(), Embeddings: r.embeddingsEndpoint(),
	}
	if r.Model.Price != nil {
		l.Price = new(event.Price(*r.Model.Price))
	}
	for _, one := range r.Rules {
		l.Rules = append(l.Rules, event.Rule{Verdict: one.Verdict, Rule: one.String(), Origin: one.Origin})
	}
	for _, s := range r.Servers {
		l.Servers = append(l.Servers, s.part())
	}
	for _, p := range r.Policies {
		if p.MaxPreset < rule.DangerFullAccess || p.ModelEndpoints != nil || p.MCPServers != nil {
			l.Ceilings = append(l.Ceilings, p.ceiling())
		}
	}
	return l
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

// part identifies what a server is, and not its tokens, which may be renewed.
func (s Server) part() event.Part {
	command := slices.Clone(s.Command)
	if len(command) > 0 {
		command[0] = filepath.Base(command[0]) // its folder moves with the workspace
	}
	return event.Part{Name: s.Name, Digest: digest(fmt.Appendf(nil, "%q %q", command, s.URL))}
}

func (p *Policy) ceiling() event.Ceiling {
	c := event.Ceiling{Policy: p.Name, MaxPreset: p.MaxPreset.String(), ModelEndpoints: p.ModelEndpoints, MCPServers: p.MCPServers}
	for _, r := range (Policies{p}).Rules(event.Allow) {
		c.Allow = append(c.Allow, r.String())
	}
	return c
}
