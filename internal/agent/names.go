package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/suggest"
)

// checkRules checks the names in the agent's rules and grants against the tools
// of all the recipe's agents, and some more.
func (a *Agent) checkRules(more []*gate.Tool) (warnings []string, err error) {
	return a.Recipe.CheckRules(a.toolNames(more))
}

// CheckRule is checkRules for one rule that the recipe does not have.
func (a *Agent) CheckRule(r rule.Rule, more []*gate.Tool) (warnings []string, err error) {
	return (&recipe.Recipe{Rules: []rule.Rule{r}}).CheckRules(a.toolNames(more))
}

// CheckTool says whether a call names a tool that the agent has, or might get
// from an MCP server or another guest. "http" stands for any request.
func (a *Agent) CheckTool(name string) error {
	if names := append(a.toolNames(nil), string(abi.OpHTTP)); !slices.Contains(names, name) && !strings.Contains(name, "__") {
		return fmt.Errorf("there is no tool %.80q%s; the tools are %s", name, suggest.Hint(name, names), strings.Join(names, ", "))
	}
	return nil
}

func (a *Agent) toolNames(more []*gate.Tool) []string {
	for other := range a.root.All {
		more = slices.Concat(more, other.Tools)
	}
	names := BuiltInTools()
	for _, tool := range more {
		names = append(names, tool.Name())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkName says whether a new tool may have the given name.
func checkName(tools []*gate.Tool, name string) error {
	if slices.Contains(BuiltInTools(), name) || slices.ContainsFunc(tools, func(t *gate.Tool) bool { return t.Name() == name }) {
		return fmt.Errorf("the tool name %q is taken; choose another name", name)
	}
	return nil
}
