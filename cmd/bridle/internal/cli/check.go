package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/foreign"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

func (a *app) checkCommand() *cobra.Command {
	var asJSON bool
	var as string
	cmd := &cobra.Command{
		Use:               "check",
		Short:             "Validate the recipe, and show the permissions and grants that it comes to",
		Long:              "Load the recipes, flags and guests as run would, and show what they come to. The model is not asked.",
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("as") {
				return a.checkAs(cmd.Context(), as, asJSON)
			}
			return a.check(cmd.Context(), asJSON)
		},
	}
	cmd.Flags().StringVar(&as, "as", "", "list what cannot be enforced under `AGENT`: claude-code or codex")
	completeWith(cmd, "as", foreign.Names()...)
	jsonFlag(cmd, &asJSON, "one JSON object, with every built-in rule")
	return cmd
}

type checkReport struct {
	Workspace string       `json:"workspace"`
	Files     []fileReport `json:"files"`
	Model     struct {
		Name     string `json:"name,omitempty"`
		Endpoint string `json:"endpoint,omitempty"`
		KeyEnv   string `json:"api_key_env,omitempty"`
		Script   string `json:"script,omitempty"`
		Ready    bool   `json:"ready"`
	} `json:"model"`
	Preset string `json:"preset"`
	Shell  struct {
		Confine string   `json:"confine"`
		Network bool     `json:"network"`
		Env     []string `json:"env"`
	} `json:"shell"`
	// Rules has the gravest first.
	Rules        []event.Rule `json:"rules"`
	BuiltinRules []event.Rule `json:"builtin_rules"`
	Budget       struct {
		Turn    limitsReport `json:"turn"`
		Session limitsReport `json:"session"`
	} `json:"budget"`
	sourcesReport
	Policies []policyReport `json:"policies"`
	Servers  []string       `json:"mcp_servers"`
	Agents   []string       `json:"agents"`
	Guests   []guestReport  `json:"guests"`
	Warnings []string       `json:"warnings"`
}

type guestReport struct {
	event.Guest
	Origin string `json:"origin"`
	abilities
	OnError     string     `json:"on_error,omitempty"`
	Grants      abi.Grants `json:"grants"`
	Credentials []string   `json:"credentials,omitempty"`
	Missing     []string   `json:"missing_grants,omitempty"`
}

func (a *app) check(ctx context.Context, asJSON bool) error {
	s, err := a.site()
	if err != nil {
		return err
	}
	loaded, err := a.loadAgent(ctx, s)
	if err != nil {
		return err
	}
	report := newCheckReport(s, loaded)
	if r := loaded.Recipe; !r.Shell.External && r.Preset != rule.DangerFullAccess && confine.Probe(ctx, s.Root) != nil {
		report.Warnings = append(report.Warnings, `the OS sandbox does not work here, so every command counts as unconfined; "bridle doctor" says why`)
	}
	if asJSON {
		return render.JSON(a.stdout, report)
	}
	report.print(a.stdout, loaded.Recipe)
	a.stderr.warn(report.Warnings...)
	if !report.Model.Ready {
		a.stderr.rows(render.Rows(render.MarkWarning, render.Warn, loaded.Recipe.Model.Ready().Error())...)
	}
	return nil
}

func newCheckReport(s site, loaded *agent.Agent) checkReport {
	r := loaded.Recipe
	c := checkReport{
		Workspace: s.Root, Files: listFiles(r.Files), Preset: r.Preset.String(),
		Rules: listRules(slices.Concat(r.Policies.Rules(event.Ask, event.Deny), r.Rules)), BuiltinRules: listRules(loaded.Protections(s.Workspace, r.Preset)),
		Policies: []policyReport{}, Servers: []string{}, Agents: []string{}, Guests: []guestReport{}, Warnings: orEmpty(loaded.Warnings),
	}
	c.Model.Ready = r.Model.Ready() == nil
	if r.Model.Script != nil {
		c.Model.Script = r.Model.Script.Name
	} else {
		c.Model.Name, c.Model.Endpoint, c.Model.KeyEnv = r.Model.Name, endpointOf(r.Model), r.Model.APIKeyEnv
	}
	c.Shell.Confine, c.Shell.Network, c.Shell.Env = "auto", r.Shell.Network, orEmpty(r.Shell.Env)
	if r.Shell.External {
		c.Shell.Confine = "external"
	}
	c.Budget.Turn, c.Budget.Session = reportLimits(r.Budget.Turn), reportLimits(r.Budget.Session)
	c.sourcesReport = reportSources(r, s.Root)
	for _, p := range r.Policies {
		c.Policies = append(c.Policies, reportPolicy(p))
	}
	for _, server := range r.Servers {
		c.Servers = append(c.Servers, server.Name)
	}
	for _, child := range loaded.Children {
		c.Agents = append(c.Agents, child.Name)
	}
	for _, g := range loaded.Guests {
		c.Guests = append(c.Guests, guestReport{
			Guest:  event.Guest{Name: g.Name, Source: g.Source, SHA256: g.SHA256, Audit: g.Audit, Policy: g.Policy},
			Origin: g.Origin, abilities: abilitiesOf(g), OnError: g.OnError, Grants: g.Grants, Credentials: credentials(g.Guest), Missing: g.Missing(),
		})
	}
	return c
}

func (c checkReport) print(out *stream, r *recipe.Recipe) {
	out.table("",
		[]cell{quiet("workspace"), plain(c.Workspace)},
		[]cell{quiet("model"), plain(describeModel(r.Model))},
		[]cell{quiet("preset"), plain(c.Preset)},
		[]cell{quiet("shell"), plain(describeShell(r))},
		[]cell{quiet("budget"), plain(fmt.Sprintf("each turn: %s; the session: %s", c.Budget.Turn, c.Budget.Session))},
		[]cell{quiet("MCP servers"), plain(list(c.Servers))},
		[]cell{quiet("sub-agents"), plain(list(c.Agents))},
		[]cell{quiet("memory"), plain(c.describeMemory())},
		[]cell{quiet("knowledge"), plain(list(c.Knowledge))},
		[]cell{quiet("retrieval"), plain(c.describeRetrieval())},
	)
	for _, p := range c.Policies {
		out.heading("Policy " + p.Name)
		out.table("  ", p.table()...)
	}
	out.heading("Files")
	if out.table("  ", fileTable(c.Files)...); len(c.Files) == 0 {
		out.line(render.Quiet, `  none, so the defaults apply; "bridle init" writes a recipe`)
	}
	out.heading("Rules")
	out.table("  ", ruleTable(slices.Concat(c.Rules, summarize(c.BuiltinRules)))...)
	if len(c.Guests) > 0 {
		out.heading("Guests")
	}
	for _, g := range c.Guests {
		out.table("  ", []cell{{render.Active, g.Name}, plain(g.Source), quiet(g.Origin)})
		out.table("    ", g.table()...)
	}
}

// summarize gives one rule for each run of rules with the same origin.
func summarize(rules []event.Rule) (summary []event.Rule) {
	for len(rules) > 0 {
		first, n := rules[0], 1
		for n < len(rules) && rules[n].Origin == first.Origin {
			n++
		}
		var effects []string
		patterns := map[string]bool{}
		for _, r := range rules[:n] {
			effect, pattern, _ := strings.Cut(r.Rule, "(")
			if patterns[pattern] = true; !slices.Contains(effects, effect) {
				effects = append(effects, effect)
			}
		}
		first.Rule = list(effects) + ": " + render.Count(len(patterns), "path")
		summary, rules = append(summary, first), rules[n:]
	}
	return summary
}

func (g guestReport) table() [][]cell {
	rows := append(g.abilities.table(), []cell{quiet("grants"), plain(list(recipefile.SpellGrants(g.Grants)))})
	add := func(applies bool, label string, tone render.Tone, text string) {
		if applies {
			rows = append(rows, []cell{quiet(label), {tone, text}})
		}
	}
	add(len(g.Missing) > 0, "missing", render.Bad, list(g.Missing))
	add(len(g.Credentials) > 0, "credentials", render.Plain, list(g.Credentials))
	add(g.Audit, "mode", render.Warn, "audit: its verdicts change nothing")
	add(g.OnError != "", "on error", render.Plain, g.OnError)
	return rows
}

// limitsReport is one budget. What it leaves out has no limit.
type limitsReport struct {
	Steps     int     `json:"steps,omitempty"`
	ToolCalls int     `json:"tool_calls,omitempty"`
	Tokens    int     `json:"tokens,omitempty"`
	CostUSD   float64 `json:"cost_usd,omitempty"`
	Time      string  `json:"time,omitempty"`
}

func reportLimits(l recipe.Limits) limitsReport {
	report := limitsReport{Steps: l.Steps, ToolCalls: l.ToolCalls, Tokens: l.Tokens, CostUSD: l.CostUSD}
	if l.Time > 0 {
		report.Time = l.Time.String()
	}
	return report
}

func (l limitsReport) String() string {
	var parts []string
	add := func(set bool, text string) {
		if set {
			parts = append(parts, text)
		}
	}
	add(l.Steps > 0, render.Count(l.Steps, "step"))
	add(l.ToolCalls > 0, render.Count(l.ToolCalls, "tool call"))
	add(l.Tokens > 0, render.Count(l.Tokens, "token"))
	add(l.CostUSD > 0, fmt.Sprintf("$%g", l.CostUSD))
	add(l.Time != "", l.Time)
	add(len(parts) == 0, "no limit")
	return list(parts)
}
