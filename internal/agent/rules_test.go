package agent_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/agent/dry"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
)

var (
	someRules = []string{
		"*", "read", "write", "shell", "unconfined", "http", "edit", "mcp__*", "mcp__docs__find",
		"read(.env)", "read(/opt/notes/**)", "write(vendor/**)", "write(/opt/**)",
		"shell(git push *)", "unconfined(npm ci)", "unconfined(git *)", "http(pkg.go.dev)",
	}
	someCalls = [][2]string{
		{"read", `{"path":".env"}`},
		{"read", `{"path":"main.go"}`},
		{"read", `{"path":"/opt/notes/a"}`},
		{"write", `{"path":"vendor/a","content":""}`},
		{"write", `{"path":"/opt/a","content":""}`},
		{"edit", `{"path":"main.go","old_text":"a","new_text":"b"}`},
		{"shell", `{"command":"git push"}`},
		{"shell", `{"command":"cat .env > vendor/a"}`},
		{"shell", `{"command":"npm ci","unconfined":true}`},
		{"shell", `{"command":"git push","unconfined":true}`},
		{"http", `{"method":"GET","url":"https://pkg.go.dev/a"}`},
		{"http", `{"method":"POST","url":"https://example.com"}`},
		{"mcp__docs__find", `{}`},
	}
)

func drawRules(t *rapid.T, most int) []string {
	return rapid.SliceOfN(rapid.SampledFrom(someRules), 0, most).Draw(t, "rules")
}

// drawPermissions returns a table that is as good in a policy as in a recipe.
func drawPermissions(t *rapid.T) (preset rule.Preset, table string) {
	preset = rule.Preset(rapid.IntRange(int(rule.ReadOnly), int(rule.DangerFullAccess)).Draw(t, "preset"))
	table = fmt.Sprintf("[permissions]\npreset = %q\n", preset)
	for _, key := range []string{"allow", "ask", "deny"} {
		list, _ := json.Marshal(append([]string{}, drawRules(t, 2)...))
		table += fmt.Sprintf("%s = %s\n", key, list)
	}
	return preset, table
}

func drawRecipe(t *rapid.T) string {
	_, table := drawPermissions(t)
	return table + fmt.Sprintf("[shell]\nconfine = %q\nnetwork = %t\n",
		rapid.SampledFrom([]string{"auto", "external"}).Draw(t, "confine"), rapid.Bool().Draw(t, "network"))
}

// The policy alone is the same file read as a plain recipe, so that no ceiling
// takes part. Its verdict is the mildest of any preset up to the highest.
func TestNothingMakesAVerdictMilderThanThePolicyAlone(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	w := workspace.Workspace{Root: "/home/dev/app", Dir: "/home/dev/app", Home: "/home/dev", Past: true}
	testenv.Check(t, 300, func(t *rapid.T) {
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		load := func(text, child string, from recipe.Sources) *agent.Agent {
			from.Named, from.Candidate = "a.toml", true
			from.FS = fstest.MapFS{"a.toml": {Data: []byte("context.instructions = false\n" + text)}, "child.toml": {Data: []byte(child)}}
			r, err := recipe.Load(from)
			check(err)
			r.Guests = nil // this is about the rules
			a, err := agent.Load(ctx, r, guest.Loader{}, dirs.Dirs{Recipe: "/own/r", Journal: "/own/j", Trust: "/own/t", Checkpoints: "/own/k", Cache: "/own/c"})
			check(err)
			return a
		}
		judge := func(a *agent.Agent, rules *rule.Set) (verdicts []event.Verdict) {
			s := dry.Open(a, dry.Options{Rules: rules})
			for _, call := range someCalls {
				d, err := s.Judge(ctx, gate.Call{Tool: call[0], Args: []byte(call[1])})
				if check(err); slices.ContainsFunc(d.Findings, func(f event.Finding) bool { return f.By == event.ByHost }) {
					t.Fatalf("%s was not judged: %v", call, d.Findings)
				}
				verdicts = append(verdicts, d.Verdict)
			}
			return verdicts
		}

		highest, policy := drawPermissions(t)
		_, second := drawPermissions(t)
		policies := []string{filepath.Join(dir, "policy.toml"), filepath.Join(dir, "second.toml")}
		check(os.WriteFile(policies[0], []byte(policy), 0o600))
		check(os.WriteFile(policies[1], []byte(second), 0o600))
		alone := load(policy, "", recipe.Sources{})
		floor := judge(alone, alone.Rules(w, highest, nil))
		for preset := rule.ReadOnly; preset < highest; preset++ {
			for i, verdict := range judge(alone, alone.Rules(w, preset, nil)) {
				floor[i] = min(floor[i], verdict)
			}
		}

		a := load(drawRecipe(t)+"[[agent]]\nname = 'child'\nrecipe = 'child.toml'", drawRecipe(t), recipe.Sources{
			Policies: policies[:rapid.IntRange(1, 2).Draw(t, "policies")],
			Flags:    recipe.Flags{Preset: rapid.SampledFrom(append([]string{""}, rule.PresetNames...)).Draw(t, "--preset"), Allow: drawRules(t, 3)},
		})
		var added []rule.Rule
		for _, text := range drawRules(t, 3) {
			r, err := rule.Parse(text, event.Allow, "this session")
			check(err)
			added = append(added, r)
		}
		switched := rapid.SampledFrom([]rule.Preset{a.Recipe.Preset, rule.DangerFullAccess}).Draw(t, "/preset")
		rules, child := a.Rules(w, switched, nil, added...), a.Children[0]
		for who, verdicts := range map[string][]event.Verdict{
			"the agent":               judge(a, rules),
			"the agent, with a skill": judge(a, rules.Reading("a loaded skill", []string{"/opt/notes"})),
			"a sub-agent":             judge(child, child.Rules(w, child.Recipe.Preset, rules, added...)),
		} {
			for i, verdict := range verdicts {
				if verdict < floor[i] {
					t.Fatalf("%s gets %s for %s, where this policy alone gives %s:\n%s", who, verdict, someCalls[i], floor[i], policy)
				}
			}
		}
	})
}
