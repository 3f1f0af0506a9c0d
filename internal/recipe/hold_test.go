package recipe_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

func loadText(t *testing.T, text string) *recipe.Recipe {
	t.Helper()
	dir := files{"a.toml": text, "guard.js": "function pre_tool_use() {}"}.write(t, t.TempDir())
	return load(t, recipe.Sources{Named: filepath.Join(dir, "a.toml"), Getenv: env{}.get})
}

func TestWhatAnEditCannotLoosen(t *testing.T) {
	const server = "mcp = [{ name = 'docs', url = 'https://a.test/mcp', headers = { Key = '1' } }]"
	for _, c := range []struct {
		before, after string
		kept          []string
	}{
		{"budget.steps = 5", "budget.steps = 4\npermissions.deny = ['grep']", nil},
		{"budget.session.time = '1h'", "", []string{"the budget session.time=1h0m0s"}},
		{"budget.cost_usd = 0.00001\nmodel.price = {input=2,output=2}", "", []string{"the model's price", "the budget cost_usd=1e-05"}},
		{"model.price = {input=2,output=2}", "model.price = {input=1,output=1}", nil},
		{"permissions.deny = ['grep']", "permissions.ask = ['grep']", []string{"the deny rule grep"}},
		{"permissions.ask = ['grep']", "permissions.deny = ['grep']", nil},
		{"context.isolated = true\nmemory.enabled = false", "", []string{"isolated context", "memory turned off"}},
		{"context.instructions = false", "", []string{"instructions turned off"}},
		{"", "memory.scope = 'another'", []string{"its own memory"}},
		{"", server, []string{"no new or changed MCP server docs"}},
		{server, "mcp = [{ name = 'docs', url = 'https://b.test/mcp' }]", []string{"no new or changed MCP server docs"}},
		{server, "mcp = [{ name = 'docs', url = 'https://a.test/mcp', headers = { Key = '2' } }]", nil},
	} {
		before, after := loadText(t, c.before).Limits(), loadText(t, c.after)
		unheld := after.Limits()
		held, kept, err := after.Hold(before, recipe.Flags{})
		check(t, err)
		equal(t, kept, c.kept)
		equal(t, after.Limits(), unheld)
		_, kept, err = held.Hold(before, recipe.Flags{})
		check(t, err)
		equal(t, kept, nil)
	}
}

func TestAKeptRuleMayNameAToolThatIsGone(t *testing.T) {
	held, _, err := loadText(t, "").Hold(loadText(t, "permissions.deny = ['deploy']").Limits(), recipe.Flags{})
	check(t, err)
	warnings, err := held.CheckRules([]string{"read"})
	check(t, err)
	mentions(t, warnings, `"deploy" names no tool that is loaded`)
}

// The fixture stands for the journals that users keep: never write it anew.
func TestStoredTerms(t *testing.T) {
	data, err := os.ReadFile("testdata/v1/terms.json")
	check(t, err)
	var terms event.Terms
	check(t, json.Unmarshal(data, &terms))
	equal(t, terms.Workspace, event.Path("/home/me/caf\xe9 1"))

	const same = "mcp = [{ name = 'docs', command = ['npx', 'docs'] }]\n[[guest]]\nsource = 'guard.js'\ngrants = { read = ['*.md'] }\n"
	held, kept, err := loadText(t, same+"config = { strict = true }").Hold(terms.Limits, recipe.Flags{})
	check(t, err)
	equal(t, kept, []string{"the preset read-only", "the ceiling that the policy policy.toml had", "the budget steps=7", "no network for commands"})
	equal(t, held.Preset, rule.ReadOnly)
	mentions(t, held.Policies.PermitServer(held.Servers[0], env{}.get), "it permits none")

	for _, edit := range []string{"config = { strict = false }", "config = { strict = true }\nmode = 'audit'", "config = { strict = true }\non_error = 'skip'"} {
		_, _, err := loadText(t, same+edit).Hold(terms.Limits, recipe.Flags{})
		mentions(t, err, `the guest "guard", which has changed`, "--accept-changes")
	}
	_, _, err = loadText(t, "").Hold(terms.Limits, recipe.Flags{})
	mentions(t, err, `the guest "guard", which is gone (put it back`, "--accept-changes")
}

// Journals hold these digests. A release that gives a guard other limits or grants
// by default must not stop the resume of every session whose recipe names it.
func TestAGuardsDigestLeavesOutItsDefaults(t *testing.T) {
	partOf := func(settings string) event.Part {
		for _, g := range loadText(t, "[[guest]]\nsource = 'builtin:secrets'\n"+settings).Guests {
			if g.Builtin == "secrets" {
				return g.Part()
			}
		}
		return event.Part{}
	}
	const stored = "47c3e43dcd366eed205fb0a0076440ba3d5372aed1ccc8d7548aad57a82e5c0d"
	equal(t, partOf("").Digest, stored)
	equal(t, partOf("grants = { rewrite = true }").Digest, stored)
	for _, settings := range []string{"grants = { rewrite = false }", "grants = { rewrite = false, state = false }", "limits.time = '1ms'"} {
		equal(t, partOf(settings).Digest == stored, false)
	}
}

func TestEmbeddingsGoToNoNewEndpoint(t *testing.T) {
	const model = "model = { name = 'm', base_url = 'https://a.test/v1' }\n"
	before := loadText(t, model).Limits()
	check(t, loadText(t, model+"retrieval = { enabled = true, embeddings.model = 'e' }").CheckEndpoints(before, nil))
	elsewhere := loadText(t, model+"retrieval = { enabled = true, embeddings = { model = 'e', base_url = 'https://b.test/v1' } }")
	mentions(t, elsewhere.CheckEndpoints(before, nil), "--send-to https://b.test/v1")
	check(t, elsewhere.CheckEndpoints(before, []string{"https://b.test/v1/"}))
}
