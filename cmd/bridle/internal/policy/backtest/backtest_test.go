package backtest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/policy/backtest"
	"github.com/bridle/bridle/cmd/bridle/internal/policy/history"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/recipe"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/sandbox"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var hooks = map[string]string{
	// quota lets two calls of grep pass in a turn, sub-agents' included.
	"quota.js": `function pre_tool_use(e) {
		if (e.tool != "grep") return
		const n = (bridle.call("state.get", {key: "n"}) || 0) + 1
		bridle.call("state.put", {key: "n", value: n})
		if (n > 2) return {action: "block", reason: "call " + n + " in step " + e.step}
	}
	function turn_end(e) { if (!e.agent) bridle.call("state.put", {key: "n", value: 0}) }`,
	// footer is not idempotent.
	"footer.js": `function pre_prompt(e) { return {action: "rewrite", text: e.text + " Be brief."} }`,
	"mine.js": `function pre_tool_use(e) {
		if (e.args.path == "mine.txt") return {action: "block", reason: "mine"}
		if (e.args.path == "old.txt") return {action: "rewrite", args: {path: "new.txt"}}
	}`,
	"hide.js": `function pre_prompt(e) { return {action: "rewrite", text: e.text.replace("hunter2", "…")} }
	const pre_tool_result = pre_prompt`,
}

const (
	policy = `[policy]
max_preset = "workspace-write"
[permissions]
deny = ["read(.env)"]
[[guest]]
source = "footer.js"
grants = { rewrite = true }
`
	quota = "[[guest]]\nsource = \"quota.js\"\ngrants = { state = true }\n"

	developer = `[permissions]
deny = ["write(vendor/**)"]
allow = ["read(/elsewhere/**)"]
[[guest]]
source = "mine.js"
grants = { rewrite = true }
[[agent]]
name = "helper"
description = "Helps"
recipe = "helper.toml"
`
)

// past is a developer's machine, on which a session has run under a policy.
type past struct {
	*ht.World
	dir   string
	store *journal.Store
}

func record(t *testing.T, policy string) past {
	grep := func(word string) []string { return []string{"grep", `{"pattern":"` + word + `"}`} }
	read := func(path string) []string { return []string{"read", `{"path":"` + path + `"}`} }
	use := func(calls ...[]string) modeltest.Reply { return ht.Use(slices.Concat(calls...)...) }
	w := ht.Prepare(t, ht.Setup{
		Recipe: developer, Beside: hooks, Files: map[string]string{"notes.txt": "hunter2", "keys/id": "", "new.txt": ""},
		Replies: []modeltest.Reply{
			use(read(".env"), read("notes.txt"), read("link"), read("mine.txt"), read("old.txt"), read("/elsewhere/a"), read("~/.ssh/id"),
				[]string{"write", `{"path":"vendor/a","content":""}`, "read", `{"file":1}`},
				[]string{"shell", `{"command":"cd keys && cat id","unconfined":true}`, "shell", `{"command":"cat .env"}`},
				[]string{"program", `{"source":"async function run(ctx) { return ctx.tool('glob', {pattern: '*', path: 'keys'}) }","allowed_tools":["glob"]}`},
				grep("a"), []string{"task", `{"agent":"helper","prompt":"look"}`}),
			use(grep("b"), []string{"write", `{"path":"x","content":""}`}), ht.Say("Looked."),
			use(grep("c")), ht.Say("Done."),
			use(grep("d"), read("/opt/b"), []string{"write", `{"path":"y","content":""}`}), ht.Say("Done again."),
		},
	})
	p := past{World: w, dir: filepath.Dir(w.Options.Recipe)}
	ht.WriteFiles(t, p.dir, map[string]string{"policy.toml": policy, "helper.toml": "[permissions]\npreset = \"read-only\"\n"})
	must(t, os.Symlink("keys/id", filepath.Join(w.Workspace, "link")))
	w.Options.Policies = []string{filepath.Join(p.dir, "policy.toml")}
	w.Reopen()
	s := w.Run("my password is hunter2")
	must(t, s.Allow(t.Context(), "read(/opt/b)", false))
	must(t, s.SetPreset(t.Context(), "read-only"))
	_, err := s.Run(t.Context(), "again")
	must(t, err)
	must(t, s.Close())
	must(t, os.RemoveAll(w.Workspace))

	places, err := dirs.Under(w.Options.DataDir)
	must(t, err)
	p.store, err = journal.Open(t.Context(), places.Journal)
	must(t, err)
	t.Cleanup(func() { p.store.Close() })
	return p
}

// load loads a candidate as the command line does.
func load(t testing.TB, dataDir string, from recipe.Sources) backtest.Candidate {
	t.Helper()
	from.Candidate = true
	r, err := recipe.Load(from)
	must(t, err)
	r.Guests = slices.DeleteFunc(r.Guests, func(g recipe.Guest) bool { return from.Named == "" && !g.Policy })
	places, err := dirs.Under(dataDir)
	must(t, err)
	engine := sandbox.NewEngine(sandbox.Options{CacheDir: filepath.Join(places.Cache, "wasm")})
	t.Cleanup(func() { engine.Close() })
	loaded, err := agent.Load(context.Background(), r, guest.Loader{Engine: engine}, places)
	must(t, err)
	return backtest.Candidate{Agent: loaded, Recipe: from.Named != ""}
}

// try returns a line for each group of changes.
func (p past) try(t *testing.T, from recipe.Sources) []string {
	t.Helper()
	sources, err := history.Stored(t.Context(), p.store, time.Time{})
	must(t, err)
	result, err := backtest.Run(t.Context(), load(t, p.Options.DataDir, from), history.History{Sources: sources})
	must(t, err)
	if result.Calls != 21 || result.Sessions != 1 {
		encoded, _ := json.Marshal(result)
		t.Errorf("not all was replayed: %s", encoded)
	}
	return lines(result)
}

func lines(result backtest.Result) (lines []string) {
	for _, g := range result.Changes {
		parts := []string{fmt.Sprintf("%s>%s %s%s:", g.Before, g.Outcome, map[bool]string{true: "lifted "}[g.Lifted], g.Who())}
		for _, e := range g.Examples {
			parts = append(parts, "["+e.What+"]")
		}
		lines = append(lines, strings.Join(parts, " "))
	}
	slices.Sort(lines)
	return lines
}

func (p past) write(t *testing.T, name, text string) string {
	ht.WriteFiles(t, p.dir, map[string]string{name: text})
	return filepath.Join(p.dir, name)
}

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s lists\n%s\nwant\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWhatTheSessionsRanUnderChangesNothing(t *testing.T) {
	p := record(t, policy+quota)
	expect(t, "the policy", p.try(t, recipe.Sources{Policies: p.Options.Policies}))
	expect(t, "the recipe", p.try(t, recipe.Sources{Named: p.Options.Recipe}))
	expect(t, "both", p.try(t, recipe.Sources{Named: p.Options.Recipe, Policies: p.Options.Policies}))
}

func TestOnlyRealChangesAreListed(t *testing.T) {
	p := record(t, policy)
	with := func(text string) recipe.Sources {
		return recipe.Sources{Policies: []string{p.write(t, "next.toml", text)}}
	}
	expect(t, "a rule on files that are gone", p.try(t, with(strings.Replace(policy, `"read(.env)"`, `"read(.env)", "read(keys/**)", "read(new.txt)"`, 1))),
		"allow>deny rule read(keys/**): [read link] [glob keys]",
		"ask>deny rule read(keys/**): [shell cd keys && cat id]",
		"rewrite>deny rule read(new.txt): [read old.txt]")
	expect(t, "a hook with state", p.try(t, with(policy+quota)),
		"allow>deny hook quota: [grep c]")
	expect(t, "a hook in audit mode", p.try(t, with(policy+quota+`mode = "audit"`)))
	expect(t, "a hook on texts", p.try(t, with(policy+"[[guest]]\nsource = \"hide.js\"\ngrants = { rewrite = true }\n")),
		"allow>rewrite hook hide: []",
		"allow>rewrite hook hide: [read notes.txt]")
	expect(t, "an empty policy", p.try(t, with("")),
		"ask>allow lifted preset workspace-write: [read /elsewhere/a] [read /opt/b]",
		"deny>allow lifted rule read(.env): [read .env] [shell cat .env]",
		"rewrite>allow lifted hook footer: []")
	expect(t, "another endpoint", p.try(t, with(strings.Replace(policy, "\n", "\nmodel_endpoints = []\n", 1))),
		"allow>deny policy model_endpoints: ["+p.Model.URL+"]")
	expect(t, "another recipe", p.try(t, recipe.Sources{Named: p.write(t, "other.toml", "[context]\ninstructions = false\n")}),
		"deny>allow lifted hook mine: [read mine.txt]",
		"deny>allow lifted rule write(vendor/**): [write vendor/a]",
		"rewrite>allow lifted hook mine: [read old.txt]")
}

func TestAllContextButBridlesOwnWordsMeetsTheCandidate(t *testing.T) {
	dir := t.TempDir()
	ht.WriteFiles(t, dir, map[string]string{
		"policy.toml": "[[guest]]\nsource = \"block.js\"\n",
		"block.js":    `function pre_context(e) { return {action: "block"} }`,
	})
	dataDir := t.TempDir()
	ht.ShareCompiled(t, dataDir)
	candidate := load(t, dataDir, recipe.Sources{Policies: []string{filepath.Join(dir, "policy.toml")}})
	for source, want := range map[string]int{
		"bridle:memory": 1, "bridle:retrieval": 1, "bridle:knowledge": 1, "git": 1,
		"bridle": 0, "goal": 0, "hook:tests": 0, "skill:repeated": 0,
	} {
		walk := func(_ context.Context, yield func(event.Event) error) error {
			must(t, yield(event.Event{Data: event.SessionStart{Workspace: dir, Dir: dir}}))
			return yield(event.Event{Data: event.ContextMessage{Source: source, Text: "text"}})
		}
		result, err := backtest.Run(t.Context(), candidate, history.History{Sources: []history.Source{{Walk: walk}}})
		if err != nil || result.Texts != want || result.Changed != want {
			t.Errorf("of %s: got %+v, %v; want %d blocked", source, result, err, want)
		}
	}
}
