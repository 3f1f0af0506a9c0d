package setupcmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/foreign"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

func (a commands) checkCommand() *cobra.Command {
	var as string
	cmd := &cobra.Command{
		Use:               "check",
		Short:             "Validate the recipe, and show the permissions and grants that it comes to",
		Long:              "Load the recipes, flags and guests as run would, and show what they come to. The model is not asked.",
		Args:              app.Takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			other, err := foreign.Named(as)
			if err != nil && cmd.Flags().Changed("as") {
				return exit.AsUsage(err)
			}
			s, err := a.FindSite()
			if err != nil {
				return err
			}
			loaded, err := a.LoadAgent(cmd.Context(), s)
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("as") {
				return a.checkAs(other, loaded)
			}
			return a.check(cmd.Context(), s, loaded)
		},
	}
	cmd.Flags().StringVar(&as, "as", "", "list what cannot be enforced under `AGENT`: claude-code or codex")
	app.CompleteWith(cmd, "as", foreign.Names()...)
	a.JSONFlag(cmd, "one JSON object, with every built-in rule")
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
	Preset string      `json:"preset"`
	Shell  shellReport `json:"shell"`
	// Rules has the gravest first.
	Rules        []event.Rule `json:"rules"`
	BuiltinRules []event.Rule `json:"builtin_rules"`
	Budget       struct {
		Turn    limitsReport `json:"turn"`
		Session limitsReport `json:"session"`
	} `json:"budget"`
	Memory struct {
		Enabled bool `json:"enabled"`
		// Isolated says that each session has a scope of its own in Scope's place.
		Isolated  bool   `json:"isolated"`
		Tenant    string `json:"tenant,omitempty"`
		Principal string `json:"principal,omitempty"`
		Scope     string `json:"scope"`
	} `json:"memory"`
	// Knowledge holds ID@VERSION.
	Knowledge []string `json:"knowledge"`
	Retrieval struct {
		Enabled  bool `json:"enabled"`
		Provider bool `json:"provider"`
		// Embeddings says where the workspace's text is sent.
		Embeddings string `json:"embeddings,omitempty"`
	} `json:"retrieval"`
	Policies []policyReport `json:"policies"`
	Servers  []string       `json:"mcp_servers"`
	Agents   []string       `json:"agents"`
	// Unconfined names those of Servers that run outside the OS sandbox, and sub-agents' too.
	Unconfined []string      `json:"unconfined_mcp_servers"`
	Guests     []guestReport `json:"guests"`
	Warnings   []string      `json:"warnings"`
}

type guestReport struct {
	event.Guest
	Origin string `json:"origin"`
	app.Abilities
	OnError     string     `json:"on_error,omitempty"`
	Grants      abi.Grants `json:"grants"`
	Credentials []string   `json:"credentials,omitempty"`
	Missing     []string   `json:"missing_grants,omitempty"`
}

func (a commands) check(ctx context.Context, s app.Site, loaded *agent.Agent) error {
	report := newCheckReport(s, loaded)
	if r := loaded.Recipe; !r.Shell.External && r.Preset != rule.DangerFullAccess && confine.Probe(ctx, s.Root) != nil {
		report.Warnings = append(report.Warnings, `the OS sandbox does not work here, so every command counts as unconfined; "bridle doctor" says why`)
	}
	if a.JSON {
		return render.JSON(a.Stdout, report)
	}
	report.print(a.Stdout, loaded.Recipe)
	a.Stderr.Warn(report.Warnings...)
	if !report.Model.Ready {
		a.Stderr.Rows(render.Rows(render.MarkWarning, render.Warn, loaded.Recipe.Model.Ready().Error())...)
	}
	return nil
}

func newCheckReport(s app.Site, loaded *agent.Agent) checkReport {
	r := loaded.Recipe
	c := checkReport{
		Workspace: s.Root, Files: listFiles(r.Files), Preset: r.Preset.String(),
		Rules: app.ListRules(slices.Concat(r.Policies.Rules(event.Ask, event.Deny), r.Rules)), BuiltinRules: app.ListRules(loaded.Protections(s.Workspace, r.Preset)),
		Policies: []policyReport{}, Servers: []string{}, Agents: []string{}, Guests: []guestReport{},
	}
	c.Model.Ready = r.Model.Ready() == nil
	if r.Model.Script != nil {
		c.Model.Script = r.Model.Script.Name
	} else {
		c.Model.Name, c.Model.Endpoint, c.Model.KeyEnv = r.Model.Name, endpointOf(r.Model), r.Model.APIKeyEnv
	}
	rules := loaded.Rules(s.Workspace, r.Preset, nil)
	c.Shell = newShellReport(r, rules)
	c.Unconfined = unconfinedServers(r)
	c.Warnings = app.OrEmpty(slices.Concat(loaded.Warnings, networkWarnings(loaded, rules)))
	c.Budget.Turn, c.Budget.Session = reportLimits(r.Budget.Turn), reportLimits(r.Budget.Session)

	m, owner := &c.Memory, r.Memory.For(event.Owner{}, s.Root)
	m.Enabled, m.Isolated, m.Tenant, m.Principal, m.Scope = !r.Memory.Off, r.Context.Isolated, owner.Tenant, owner.Principal, owner.Scope
	c.Knowledge = []string{}
	for _, k := range r.Knowledge {
		c.Knowledge = append(c.Knowledge, k.String())
	}
	c.Retrieval.Enabled = r.Retrieval.Enabled
	if c.Retrieval.Enabled {
		c.Retrieval.Provider, c.Retrieval.Embeddings = r.Retrieval.Provider && !r.Context.Isolated, describeEmbeddings(r.Retrieval.Embeddings)
	}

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
			Origin: g.Origin, Abilities: app.AbilitiesOf(g), OnError: g.OnError, Grants: g.Grants, Credentials: credentials(g.Guest), Missing: g.Missing(),
		})
	}
	return c
}

func (c checkReport) print(out *render.Printer, r *recipe.Recipe) {
	rows := render.Table{
		render.Field("workspace", c.Workspace),
		render.Field("model", describeModel(r.Model)),
		render.Field("preset", c.Preset),
		render.Field("shell", describeShell(r)),
	}
	rows = append(rows, c.Shell.rows(r)...)
	rows = append(rows,
		render.Field("budget", fmt.Sprintf("each turn: %s; the session: %s", c.Budget.Turn, c.Budget.Session)),
		render.Field("MCP servers", render.List(c.Servers)),
	)
	if len(c.Unconfined) > 0 {
		rows = append(rows, render.Warn.Field("unconfined", render.List(c.Unconfined)+": outside the OS sandbox, with all your rights"))
	}
	out.Table("", append(rows,
		render.Field("sub-agents", render.List(c.Agents)),
		render.Field("memory", c.describeMemory()),
		render.Field("knowledge", render.List(c.Knowledge)),
		render.Field("retrieval", c.describeRetrieval()),
	)...)
	for _, p := range c.Policies {
		out.Heading("Policy " + p.Name)
		out.Table("  ", p.table()...)
	}
	out.Heading("Files")
	out.Table("  ", fileTable(c.Files)...)
	if len(c.Files) == 0 {
		out.Line(render.Quiet, `  none, so the defaults apply; "bridle init" writes a recipe`)
	}
	out.Heading("Rules")
	out.Table("  ", app.RuleTable(slices.Concat(c.Rules, summarize(c.BuiltinRules)))...)
	if len(c.Guests) > 0 {
		out.Heading("Guests")
	}
	for _, g := range c.Guests {
		out.Table("  ", []render.Cell{render.Active.Of(g.Name), render.Plain.Of(g.Source), render.Quiet.Of(g.Origin)})
		out.Table("    ", g.rows()...)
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
			patterns[pattern] = true
			if !slices.Contains(effects, effect) {
				effects = append(effects, effect)
			}
		}
		first.Rule = render.List(effects) + ": " + render.Count(len(patterns), "path")
		summary, rules = append(summary, first), rules[n:]
	}
	return summary
}

func (g guestReport) rows() render.Table {
	rows := append(g.Table(), render.Field("grants", render.List(recipefile.SpellGrants(g.Grants))))
	add := func(applies bool, label string, tone render.Tone, text string) {
		if applies {
			rows = append(rows, tone.Field(label, text))
		}
	}
	add(len(g.Missing) > 0, "missing", render.Bad, render.List(g.Missing))
	add(len(g.Credentials) > 0, "credentials", render.Plain, render.List(g.Credentials))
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
	return render.List(parts)
}

type gapsReport struct {
	Agent    string        `json:"agent"`
	Gaps     []foreign.Gap `json:"gaps"`
	Warnings []string      `json:"warnings"`
}

// checkAs lists the clauses that another agent cannot enforce as Bridle does.
func (a commands) checkAs(as *foreign.Agent, loaded *agent.Agent) error {
	report := gapsReport{as.Name, as.Gaps(loaded), app.OrEmpty(loaded.Warnings)}
	if a.JSON {
		return render.JSON(a.Stdout, report)
	}
	a.Stdout.Line(render.Plain, "Under %s, the deny and ask rules and the hooks hold, but for what follows.", as.Title)
	for _, group := range []struct{ status, title string }{
		{foreign.Unenforced, "Not enforced"}, {foreign.Partly, "Enforced in part"}, {foreign.Stricter, "Stricter than in Bridle"},
	} {
		var rows render.Table
		for _, gap := range report.Gaps {
			if gap.Status == group.status {
				rows = append(rows, []render.Cell{render.Active.Of(gap.Clause), render.Quiet.Of(gap.Origin), render.Plain.Of(gap.Reason)})
			}
		}
		if rows != nil {
			a.Stdout.Heading(group.title)
			a.Stdout.Table("  ", rows...)
		}
	}
	a.Stderr.Warn(report.Warnings...)
	return nil
}

// policyReport is what check says of a policy, beside its rules and guests. A
// list that is null limits nothing.
type policyReport struct {
	Name      string `json:"name"`
	MaxPreset string `json:"max_preset"`
	// Exceptions lift the ceiling of MaxPreset.
	Exceptions          []event.Rule `json:"exceptions"`
	ModelEndpoints      []string     `json:"model_endpoints"`
	MCPServers          []string     `json:"mcp_servers"`
	SigningKeys         []string     `json:"signing_keys"`
	ExternalConfinement bool         `json:"external_confinement"`
	UnconfinedServers   bool         `json:"unconfined_servers"`
	// Network says that a recipe may have the whole network.
	Network     bool   `json:"network"`
	NetworkMode string `json:"network_mode"`
	// Limits leave out what the policy does not bound.
	Limits commandLimits `json:"limits"`
	// Off lists the keys that it turns off.
	Off []string `json:"off,omitempty"`
}

func reportPolicy(p *recipe.Policy) policyReport {
	return policyReport{
		p.Name, p.MaxPreset.String(), app.ListRules(recipe.Policies{p}.Rules(event.Allow)),
		p.ModelEndpoints, p.MCPServers, p.SigningKeys, p.ExternalConfinement, p.UnconfinedServers,
		p.Network == recipe.WholeNetwork, networkModes[p.Network], reportCommandLimits(p.ShellLimits), p.Off,
	}
}

func (p policyReport) table() render.Table {
	rows := render.Table{render.Field("highest preset", p.MaxPreset)}
	add := func(label string, items []string) {
		if items != nil {
			rows = append(rows, render.Field(label, render.List(items)))
		}
	}
	var exceptions []string
	for _, r := range p.Exceptions {
		exceptions = append(exceptions, r.Rule)
	}
	add("a recipe may allow", exceptions)
	switch p.NetworkMode {
	case networkModes[recipe.NoNetwork]:
		add("commands reach", []string{"no host"})
	case networkModes[recipe.NetworkByRules]:
		add("commands reach", []string{"only hosts that it allows"})
	}
	if !p.UnconfinedServers {
		add("confines", []string{"every MCP server"})
	}
	add("model endpoints", p.ModelEndpoints)
	add("MCP servers", p.MCPServers)
	add("signing keys", p.SigningKeys)
	add("turns off", p.Off)
	return rows
}

func (c checkReport) describeMemory() string {
	switch m := c.Memory; {
	case !m.Enabled:
		return "off"
	case m.Isolated:
		return "isolated: each session has its own"
	default:
		return app.DescribeOwner(event.Owner{Tenant: m.Tenant, Principal: m.Principal, Scope: m.Scope})
	}
}

func (c checkReport) describeRetrieval() string {
	if !c.Retrieval.Enabled {
		return "off"
	}
	text := "the tool"
	if c.Retrieval.Provider {
		text += ", and passages with each prompt"
	}
	if c.Retrieval.Embeddings != "" {
		text += "; the workspace's text is sent to " + c.Retrieval.Embeddings
	}
	return text
}
