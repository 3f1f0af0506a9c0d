package recipe_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/recipe"
)

// lineUp gives a recipe's guests in order. A star marks those that nothing declares.
func lineUp(r *recipe.Recipe) string {
	var names []string
	for _, g := range r.Guests {
		name := g.Name
		if g.IsDefault() {
			name += "*"
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

func TestTheGuardsLoadOnce(t *testing.T) {
	for name, c := range map[string]struct{ recipe, policy, want string }{
		"nothing":               {"", "", "secrets* shell-guard*"},
		"around other hooks":    {"{source='host:mine'}", "", "secrets* mine shell-guard*"},
		"declared last":         {"{source='host:mine'}, {source='builtin:secrets', config={patterns=['a']}}", "", "secrets mine shell-guard*"},
		"under other names":     {"{source='builtin:shell-guard', name='b'}, {source='builtin:secrets', name='a'}", "", "a b"},
		"in audit mode":         {"{source='builtin:secrets', mode='audit'}", "", "secrets shell-guard*"},
		"only the name":         {"{source='host:secrets'}", "", "builtin-secrets* secrets shell-guard*"},
		"by a policy":           {"", "{source='builtin:shell-guard'}, {source='builtin:secrets'}", "shell-guard secrets"},
		"by both":               {"{source='builtin:secrets'}", "{source='builtin:secrets', grants={rewrite=true}}", "secrets shell-guard*"},
		"on trial in a policy":  {"", "{source='builtin:secrets', mode='audit'}", "secrets builtin-secrets* shell-guard*"},
		"after a policy's hook": {"", "{source='host:company'}", "company secrets* shell-guard*"},
	} {
		t.Run(name, func(t *testing.T) {
			from := files{"harness.toml": fmt.Sprintf("guest = [%s]\n[context]\nisolated = true", c.recipe)}.named()
			dir := files{"policy.toml": fmt.Sprintf("guest = [%s]", c.policy)}.write(t, t.TempDir())
			from.Policies = []string{filepath.Join(dir, "policy.toml")}
			equal(t, lineUp(load(t, from)), c.want)
		})
	}
}

func TestADeclaredGuardKeepsWhatItsEntryOmits(t *testing.T) {
	secrets := func(keys string) recipe.Guest {
		return load(t, files{"harness.toml": "[context]\nisolated = true\n[[guest]]\nsource = 'builtin:secrets'\n" + keys}.named()).Guests[0]
	}
	usual := load(t, files{"harness.toml": "[context]\nisolated = true"}.named()).Guests[0]
	configured := secrets("config = { patterns = ['a'] }")
	equal(t, configured.Grants, usual.Grants)
	equal(t, configured.Limits, usual.Limits)
	equal(t, configured.Rank, usual.Rank)

	narrowed := secrets("grants = { rewrite = false }\nlimits = { time = '2s' }")
	equal(t, []bool{narrowed.Grants.Rewrite, narrowed.Grants.State}, []bool{false, true})
	equal(t, narrowed.Limits.Time, 2*time.Second)
}

func TestAnUntrustedRecipeLeavesTheGuardsAsTheyAre(t *testing.T) {
	dir := files{"harness.toml": "guest = [{source='builtin:secrets', mode='audit'}, {source='builtin:shell-guard', config={disk='off'}}]"}.write(t, t.TempDir())
	r := load(t, recipe.Sources{Workspace: dir, TrustDir: t.TempDir(), Getenv: env{}.get})
	equal(t, lineUp(r), "instructions* secrets* shell-guard*")
}

func TestASubAgentCanOnlyAddToTheGuards(t *testing.T) {
	for declared, want := range map[string]string{
		"": "",
		"{source='builtin:secrets', grants={rewrite=true}}, {source='builtin:shell-guard', name='b'}": "",
		"{source='builtin:secrets', mode='audit'}":                                                    "agent-secrets",
		"{source='host:shell-guard'}":                                                                 "agent-shell-guard",
	} {
		r := load(t, files{
			"harness.toml": "[[agent]]\nname = 'child'\nrecipe = 'child.toml'",
			"child.toml":   fmt.Sprintf("guest = [%s]\n[[agent]]\nname = 'again'\nrecipe = 'child.toml'", declared),
		}.named())
		child := r.Agents[0].Recipe
		equal(t, lineUp(child), want)
		equal(t, lineUp(child.Agents[0].Recipe), "")
	}
}
