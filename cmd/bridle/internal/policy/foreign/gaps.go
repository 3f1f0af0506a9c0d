package foreign

import (
	"fmt"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// How a clause fares under another agent.
const (
	Unenforced = "not-enforced"
	Partly     = "in-part"
	Stricter   = "stricter"
)

// Gap is a clause of a policy or recipe that does not hold as it does in Bridle.
type Gap struct {
	Clause string `json:"clause"`
	Origin string `json:"origin"`
	Status string `json:"status"`
	Reason string `json:"reason"`
}

// Gaps lists what the agent cannot enforce of a recipe and its policies.
func (a *Agent) Gaps(loaded *agent.Agent) []Gap {
	r, gaps := loaded.Recipe, []Gap{}
	for _, p := range r.Policies {
		gaps = append(gaps, a.policyGaps(p)...)
	}
	gaps = append(gaps,
		Gap{"preset " + r.Preset.String(), "recipe", Unenforced, a.Title + "'s own permissions and sandbox apply"},
		Gap{"budget", "recipe", Unenforced, "hooks are not shown the model's requests"})
	for _, c := range r.Shell.Credentials {
		gaps = append(gaps, Gap{"credential " + c.String(), c.Origin, Unenforced, a.Title + "'s commands get the variable's real value, if it is set"})
	}
	for _, each := range slices.Concat(r.Policies.Rules(event.Deny, event.Ask, event.Allow), r.Rules) {
		gaps = append(gaps, a.ruleGaps(each)...)
	}
	for _, g := range loaded.Guests {
		gaps = append(gaps, a.guestGaps(g)...)
	}
	return gaps
}

func (a *Agent) policyGaps(p *recipe.Policy) (gaps []Gap) {
	add := func(applies bool, clause, status, reason string) {
		if applies {
			gaps = append(gaps, Gap{clause, p.Name, status, reason})
		}
	}
	own := a.Title + "'s own permissions and sandbox apply"
	add(p.MaxPreset != rule.DangerFullAccess, "policy.max_preset", Unenforced, own)
	add(!p.ExternalConfinement, "policy.external_confinement", Unenforced, own)
	add(p.Network != recipe.WholeNetwork, "shell.network", Unenforced, own)
	add(p.ShellLimits != recipe.ShellLimits{}, "shell.limits", Unenforced, a.Title+" runs its own commands")
	add(!p.UnconfinedServers, "policy.unconfined_servers", Unenforced, a.Title+" starts its own servers")
	add(p.ModelEndpoints != nil, "policy.model_endpoints", Unenforced, a.Title+" chooses its model's server")
	add(p.MCPServers != nil, "policy.mcp_servers", Unenforced, a.Title+" starts its own servers; a rule on mcp__NAME__* holds")
	add(p.SigningKeys != nil, "policy.signing_keys", Partly, "it binds Bridle's guests, not "+a.Title+"'s plugins and other hooks")
	add(p.Price != nil, "model.price", Unenforced, "hooks are not shown the model's requests")
	for i, l := range []recipe.Limits{p.Budget.Turn, p.Budget.Session} {
		table, reason := []string{"budget.", "budget.session."}[i], "no budget is kept for "+a.Title
		add(l.Steps != 0, table+"steps", Unenforced, reason)
		add(l.ToolCalls != 0, table+"tool_calls", Unenforced, reason)
		add(l.Tokens != 0, table+"tokens", Unenforced, reason)
		add(l.CostUSD != 0, table+"cost_usd", Unenforced, reason)
		add(l.Time != 0, table+"time", Unenforced, reason)
	}
	return gaps
}

func (a *Agent) ruleGaps(r rule.Rule) (gaps []Gap) {
	add := func(status, reason string) {
		gaps = append(gaps, Gap{r.Verdict.String() + " " + r.String(), r.Origin, status, reason})
	}
	if r.Verdict == event.Allow {
		add(Unenforced, "Bridle never allows; "+a.Title+"'s own permissions decide")
		return gaps
	}
	switch abi.EffectKind(r.Tool) {
	case abi.Read:
		add(Partly, "a search of a folder, a script, an MCP tool or a file named in a prompt can still read it")
	case abi.Write:
		add(Partly, "a script or an MCP tool can still write it")
	case abi.HTTP:
		if a == codex {
			add(Unenforced, "Codex shows hooks no tool that fetches a URL")
		} else {
			add(Partly, "it binds WebFetch, not its redirects, web searches or commands")
		}
	case abi.Port:
		add(Unenforced, "Bridle forwards no port for "+a.Title+", whose commands listen where they like")
		return gaps
	case abi.Unconfined:
		add(Stricter, "every command counts as unconfined")
	case abi.Shell:
		if a == codex {
			add(Partly, "input that is typed into a running command is not shown to hooks")
		}
	default:
		mapped := r.Tool == "edit" || a != codex && (r.Tool == "grep" || r.Tool == "glob")
		if !mapped && slices.Contains(append(agent.BuiltInTools(), "todo", "fetch"), r.Tool) {
			add(Unenforced, "no tool of "+a.Title+" is judged under this name")
			return gaps
		}
	}
	if r.Verdict == event.Ask && !a.canAmend {
		add(Stricter, "a hook cannot ask in "+a.Title+", so the call is blocked")
	}
	return gaps
}

func (a *Agent) guestGaps(g *guest.Guest) (gaps []Gap) {
	add := func(applies bool, what, status, reason string) {
		if applies {
			gaps = append(gaps, Gap{fmt.Sprintf("guest %s: %s", g.Name, what), g.Origin, status, reason})
		}
	}
	add(!g.IsDefault() && (g.Manifest.Context || len(g.Tools) > 0 || len(g.Manifest.Sections) > 0), "context and tools", Unenforced, "only hooks run")
	for _, e := range g.Manifest.Hooks {
		name, rewrites := string(e), g.Grants.Rewrite
		switch e {
		case abi.SessionStart, abi.PostToolUse, abi.PreTurnEnd, abi.TurnEnd:
		case abi.PrePrompt:
			add(rewrites, name, Stricter, "a prompt that it rewrites is blocked")
		case abi.PreToolUse:
			add(!a.canAmend, name, Stricter, "a call that it asks about or rewrites is blocked")
		case abi.PreToolResult:
			add(a == claudeCode, name, Partly, "the output of a call that fails cannot be replaced")
		case abi.PermissionRequest:
			add(true, name, Partly, "it runs for Bridle's asks, not for "+a.Title+"'s own")
		case abi.PreContext:
			add(true, name, Unenforced, "instructions, skills and attached files reach the model around it")
		default:
			add(e != abi.SessionEnd || !slices.Contains(a.events, sessionEnd), name, Unenforced, "this event is never fired under "+a.Title)
		}
	}
	return gaps
}
