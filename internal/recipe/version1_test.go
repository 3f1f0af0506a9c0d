package recipe_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/host/event"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/bundletest"
)

// version1 returns the files of testdata/v1. They are frozen: every later Bridle
// must read them as these tests do.
func version1(t testing.TB) files {
	all, dir := files{}, os.DirFS("testdata/v1")
	check(t, fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(dir, name)
		all[name] = string(data)
		return err
	}))
	return all
}

var (
	version1Budget = recipe.Budget{
		Turn:    recipe.Limits{Steps: 1, ToolCalls: 2, Tokens: 3, CostUSD: 4, Time: 5 * time.Second},
		Session: recipe.Limits{Steps: 6, ToolCalls: 7, Tokens: 8, CostUSD: 9, Time: 10 * time.Second},
	}
	version1Grants = abi.Grants{
		Rewrite: true, State: true, Clock: true, Prompt: true, Git: true, Tmux: true, Sessions: true, Memory: true,
		Read: []string{"a/**"}, HTTP: []string{"b.test"}, Tools: []string{"c*"}, Env: []string{"D"},
	}
)

func TestVersion1Recipe(t *testing.T) {
	v1 := version1(t)
	from := v1.named()
	from.Getenv = env{"KEY": "k\n", "EMBED_KEY": "e"}.get
	r := load(t, from)
	equal(t, r.Model, recipe.Model{
		Name: "m", BaseURL: "https://llm.example.com/v1", APIKey: "k", APIKeyEnv: "KEY", ContextWindow: 1, MaxOutputTokens: 2,
		Temperature: new(0.0), StallTimeout: 3 * time.Second, Price: &recipe.Price{Input: 4, Cached: 0.5, Output: 5},
		API: "responses", ReasoningEffort: "low", Body: map[string]json.RawMessage{"top_p": []byte("0.5")},
		Headers: recipe.Headers{"X-Team": "${TEAM:-none}"}, ResolvedHeaders: r.Model.ResolvedHeaders, Places: r.Model.Places,
	})
	equal(t, r.Model.ResolvedHeaders.Values, map[string][]string{"X-Team": {"none"}})
	equal(t, r.Prompt, recipe.Prompt{Role: "a", Guidelines: "b", ResponseStyle: "c", OutputLanguage: "d", System: "e"})
	equal(t, r.Preset, rule.ReadOnly)
	equal(t, rules(r), []string{
		"allow grep", "allow unconfined(npm ci)", "allow http(GET *.example.com:443/issues/**)", "allow mcp__docs__*",
		"ask shell(git push *)", "deny read(.env)", "deny write(vendor/**)",
	})
	equal(t, r.Rules[5].Origin, "harness.toml:32")
	equal(t, r.Shell, recipe.Shell{External: true, Network: recipe.WholeNetwork, Env: []string{"NPM_TOKEN"}})
	equal(t, r.Warnings, []string{"shell.env: KEY is left out, because no command gets the model's key"})
	equal(t, r.Budget, version1Budget)
	equal(t, r.Context, recipe.Context{
		Isolated: true, Providers: recipe.Providers{Items: 1, Tokens: 2, SourceItems: 3, SourceTokens: 4},
		Window: recipe.Window{
			Spill: recipe.Cut{Over: 30, Head: 20, Tail: 5}, Prune: recipe.Cut{Over: 15, Head: 10, Tail: 2}, Compact: recipe.Compact{At: 70, Keep: 10},
		},
	})
	equal(t, r.SkillDirs, []recipe.Folder{{FS: from.FS, Path: "skills"}})
	equal(t, r.Memory, recipe.Memory{Off: true, Owner: event.Owner{Tenant: "acme", Principal: "dev-1", Scope: "billing"}})
	equal(t, r.Retrieval, recipe.Retrieval{
		Enabled: true, Provider: true, IndexLimits: recipe.IndexLimits{MaxFileSize: 2 << 10, MaxFiles: 3},
		Embeddings: recipe.Embeddings{Model: "e", BaseURL: "https://embed.example.com/v1", APIKeyEnv: "EMBED_KEY", APIKey: "e"},
	})
	equal(t, r.Program, recipe.Program{Time: time.Minute, Calls: 2, Memory: 3 << 20})
	equal(t, r.Servers, []recipe.Server{{
		Name: "docs", Command: []string{"docs-server", "${ROOT:-.}"}, Env: []string{"DOCS_TOKEN", "MODE=fast"},
		Timeout: 4 * time.Second, StartTimeout: 5 * time.Second, Origin: "harness.toml:117",
	}, {
		Name: "tracker", URL: "https://mcp.example.com/mcp", Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"}, Origin: "harness.toml:124",
	}})
	reviewer := r.Agents[0]
	equal(t, []string{reviewer.Name, reviewer.Description, reviewer.Recipe.Model.Script.Name}, []string{"reviewer", "Reads a change", "replies.toml"})
	equal(t, r.Knowledge[0].String(), "handbook@1")

	file := func(name string, kind recipe.Kind) recipe.File {
		return recipe.File{Name: name, SHA256: sum(v1[name]), Kind: kind}
	}
	equal(t, r.Files, []recipe.File{
		file("harness.toml", recipe.KindRecipe), file("base.toml", recipe.KindRecipe), file("lint/guest.wasm", recipe.KindGuest),
		file("check.js", recipe.KindGuest), file("handbook.bridle", recipe.KindKnowledge), file("reviewer.toml", recipe.KindRecipe),
		file("replies.toml", recipe.KindScript),
	})
}

func TestVersion1Guests(t *testing.T) {
	r := load(t, version1(t).named())
	equal(t, guests(r), []string{"lint", "check", "mine", "clock"})
	r.Guests = withoutGuards(r)
	lint, script := r.Guests[0], r.Guests[1]
	equal(t, lint.Code, &recipe.Source{Name: "lint/guest.wasm", Data: []byte("wasm")})
	equal(t, []string{lint.Origin, lint.SHA256, lint.OnError, string(lint.Config)}, []string{"harness.toml:76", sum("wasm"), "skip", `{"a":[1]}`})
	equal(t, lint.Grants, version1Grants)
	equal(t, lint.Limits, recipe.GuestLimits{Time: 2 * time.Second, Memory: 1 << 20, Output: 1 << 10})
	equal(t, []int{lint.Priority, lint.ContextBytes}, []int{2, 2 << 10})
	equal(t, lint.Credentials, []recipe.Credential{
		{Host: "b.test", Env: "E", Scheme: "bearer"}, {Host: "b.test:8", Env: "F", Header: "X-Key"}, {Host: "c.test", Env: "G", Scheme: "basic"},
	})
	equal(t, lint.Tools, []recipe.GuestTool{
		{Name: "count", Export: "count", Description: "g", InputSchema: json.RawMessage(`{"type":"object"}`)}, {Name: "sum", Export: "add"},
	})
	equal(t, []bool{lint.Audit, lint.JS, script.Audit, script.JS}, []bool{true, false, false, true})
	equal(t, []string{string(script.Config), script.OnError, r.Guests[2].Component, r.Guests[3].Builtin}, []string{"{}", "block", "audit.log", "clock"})
}

func TestVersion1Policy(t *testing.T) {
	r := load(t, recipe.Sources{Policies: []string{"testdata/v1/policy.toml"}, Candidate: true, Getenv: env{}.get})
	p := r.Policies[0]
	equal(t, r.Warnings, nil)
	equal(t, p.MaxPreset, rule.WorkspaceWrite)
	equal(t, rules(&recipe.Recipe{Rules: p.Rules}), []string{"deny read(.env)", "allow http(pkg.go.dev)", "ask shell(git push *)"})
	equal(t, p.ModelEndpoints, []string{"https://*.example.com/v1"})
	equal(t, p.MCPServers, []string{"https://mcp.example.com/*", "docs: MODE=* docs-server *"})
	equal(t, p.SigningKeys, []string{"ed25519:iojj3XQJ8ZX9UtstPLpdcspnCb8dlBIb83SIAbQPb1w="})
	equal(t, []bool{p.ExternalConfinement, p.Network == recipe.WholeNetwork}, []bool{true, true})
	equal(t, p.Price, &recipe.Price{Input: 2, Cached: 2, Output: 8})
	equal(t, r.Budget, version1Budget)
	equal(t, p.Off, []string{"memory.enabled", "retrieval.enabled", "retrieval.provider", "retrieval.embeddings.model"})
	equal(t, guests(r), []string{"instructions", "secrets"})
	equal(t, []bool{r.Guests[1].Policy, r.Guests[1].Grants.Rewrite}, []bool{true, true})
}

// A lock keeps its bundles' terms, and a run refuses a bundle whose terms now read otherwise.
func TestVersion1Terms(t *testing.T) {
	v1 := version1(t)
	lone, err := bundle.Draft{Kind: bundle.KindGuest, Entry: "g.js", Needs: version1Grants, Files: map[string][]byte{"g.js": nil}}.Sign(bundletest.Key("acme"))
	check(t, err)
	for name, b := range map[string]*bundle.Bundle{
		"harness.terms": bundletest.Sign(t, "acme", "harness.toml", v1), "policy.terms": bundletest.Sign(t, "acme", "policy.toml", v1), "guest.terms": lone,
	} {
		terms, err := recipe.Terms(bundle.Cache{}, bundle.Ref{}, b)
		check(t, err)
		equal(t, strings.Join(terms, "\n")+"\n", v1[name])
	}
}
