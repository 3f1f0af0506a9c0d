package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
)

func (b *builder) rules(texts []string, verdict event.Verdict) merge {
	return each(texts, func(at tomlfile.Place, text string) error { return b.rule(text, verdict, at.String()) })
}

func (b *builder) rule(text string, verdict event.Verdict, origin string) error {
	r, err := parseRule(text, verdict, origin)
	if err == nil {
		b.recipe.Rules = append(b.recipe.Rules, r)
	}
	return err
}

func parseRule(text string, verdict event.Verdict, origin string) (rule.Rule, error) {
	r, err := rule.Parse(text, verdict, origin)
	if err != nil {
		return r, fmt.Errorf("%s: %w", origin, err)
	}
	return r, nil
}

// otherAgents maps the tools of other agents, in lower case, to what covers them here.
var otherAgents = map[string]string{
	"bash": "shell", "sh": "shell", "exec_command": "shell", "run_shell_command": "shell",
	"webfetch": "http", "web_fetch": "http", "websearch": "http", "web_search": "http",
	"multiedit": "write", "notebookedit": "write", "apply_patch": "write", "write_file": "write",
	"read_file": "read", "view": "read", "ls": "glob", "todowrite": "todo",
}

// CheckRules checks the tools that rules and grants name against all the tools
// that there are, since a misspelt rule would silently protect nothing. A name
// that matches no tool is an error, or only a warning if it belongs to an MCP
// server or a guest that is absent.
func (r *Recipe) CheckRules(tools []string) (warnings []string, err error) {
	var errs []error
	check := func(origin, what, name string, known []string, lenient bool) {
		if slices.ContainsFunc(known, func(tool string) bool { return rule.MatchName(name, tool) }) {
			return
		}
		if r.awaitsServer(name, tools) {
			return
		}
		if owner := r.absentOwner(name, tools); owner != "" {
			warnings = append(warnings, fmt.Sprintf("%s: %s has no effect, because %s is not loaded%s", origin, what, owner, suggest.Hint(name, known)))
		} else if lenient { // a policy serves many recipes, and a kept rule may outlast its tool
			warnings = append(warnings, fmt.Sprintf("%s: %s names no tool that is loaded%s", origin, what, suggest.Hint(cmp.Or(otherAgents[strings.ToLower(name)], name), known)))
		} else {
			errs = append(errs, fmt.Errorf("%s: %s names no known tool%s", origin, what, toolHint(name, known)))
		}
	}
	toolsAndEffects := slices.Compact(slices.Sorted(slices.Values(slices.Concat(tools, rule.EffectNames))))
	for i, one := range slices.Concat(r.Rules, r.Policies.Rules(event.Allow, event.Ask, event.Deny)) {
		check(one.Origin, fmt.Sprintf("the %s rule %q", one.Verdict, one.String()), one.Tool, toolsAndEffects, i >= len(r.Rules)-r.keptRules)
	}
	for _, g := range r.Guests {
		for i, name := range g.Grants.Tools {
			check(g.at.Key("grants", "tools").Index(i).String(), fmt.Sprintf("the grant of %q to guest %q", name, g.Name), name, tools, g.Policy)
		}
	}
	return warnings, errors.Join(errs...)
}

// awaitsServer reports whether a name may belong to one of the recipe's MCP
// servers that has yet to say what its tools are.
func (r *Recipe) awaitsServer(name string, tools []string) bool {
	literal, _, wild := strings.Cut(name, "*")
	return slices.ContainsFunc(r.Servers, func(s Server) bool {
		prefix := rule.MCPPrefix + s.Name + "__"
		return (strings.HasPrefix(name, prefix) || wild && strings.HasPrefix(prefix, literal)) &&
			!slices.ContainsFunc(tools, func(tool string) bool { return strings.HasPrefix(tool, prefix) })
	}) || slices.ContainsFunc(r.Agents, func(a Agent) bool { return a.Recipe.awaitsServer(name, tools) })
}

// absentOwner describes the MCP server or guest to which a tool's name would
// belong, if that one is absent.
func (r *Recipe) absentOwner(name string, tools []string) string {
	owner, rest, qualified := strings.Cut(name, "__")
	switch {
	case qualified && owner == "mcp":
		server, _, _ := strings.Cut(rest, "__")
		if !slices.ContainsFunc(tools, func(tool string) bool { return rule.MatchName("mcp__"+server+"__*", tool) }) {
			return fmt.Sprintf("the MCP server %q", server)
		}
	case r.guest(owner) != nil:
	case qualified, slices.ContainsFunc(r.untrustedGuests, func(guest string) bool { return rule.MatchName(name, guest) }):
		return fmt.Sprintf("the guest %q", owner)
	}
	return ""
}

func toolHint(name string, known []string) string {
	if ours := otherAgents[strings.ToLower(name)]; slices.Contains(known, ours) {
		name = ours
	}
	return hintOrList(name, known)
}
