package recipe_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

var project = files{
	"harness.toml": `extends = ["team/base.toml"]
model.script = "demo.toml"
shell.network = true
permissions = { allow = ["shell"], deny = ["read(.env)"] }
budget = { steps = 5, tool_calls = 5000 }`,
	"team/base.toml": "guest = [{ source = 'g.wasm' }]",
	"team/g.wasm":    "wasm",
	"demo.toml":      "replies",
}

func found(t *testing.T, f files) recipe.Sources {
	return recipe.Sources{Workspace: f.write(t, t.TempDir()), TrustDir: filepath.Join(t.TempDir(), "trust")}
}

func trust(t *testing.T, from recipe.Sources) []recipe.File {
	t.Helper()
	pinned, err := recipe.Trust(from.Workspace, from.TrustDir)
	check(t, err)
	return pinned
}

func TestTheWarningNamesTheGuestsThatAreLeftOut(t *testing.T) {
	r := load(t, found(t, files{"harness.toml": "guest = [{ source = 'no-push.js' }, { source = 'builtin:secrets' }]"}))
	equal(t, r.Warnings, []string{`harness.toml is not trusted, so it can only tighten. ` +
		`Left out: guest "no-push", guest "secrets". Read it, then run "bridle trust".`})
}

func TestTrustAndUntrust(t *testing.T) {
	from := found(t, project)
	untrusted := load(t, from)
	equal(t, untrusted.Warnings, []string{`harness.toml is not trusted, so it can only tighten. ` +
		`Left out: extends, model.script, permissions.allow, shell.network, budget.tool_calls. Read it, then run "bridle trust".`})
	equal(t, rules(untrusted), []string{"deny read(.env)"})
	equal(t, untrusted.Budget.Turn, recipe.Limits{Steps: 5, ToolCalls: 1000})

	pinned := trust(t, from)
	trusted := load(t, from)
	equal(t, len(pinned), len(project))
	equal(t, trusted.Files, pinned)
	equal(t, trusted.Warnings, nil)
	equal(t, guests(trusted), []string{"instructions", "g"})

	elsewhere := recipe.Sources{Workspace: project.write(t, t.TempDir()), TrustDir: from.TrustDir}
	equal(t, load(t, elsewhere).Warnings, untrusted.Warnings)

	for range 2 {
		check(t, recipe.Untrust(from.Workspace, from.TrustDir))
		equal(t, load(t, from).Warnings, untrusted.Warnings)
	}
}

func TestAnyChangeEndsTrust(t *testing.T) {
	from := found(t, project)
	trust(t, from)
	distrusts := func(name string) {
		t.Helper()
		r := load(t, from)
		mentions(t, r.Warnings, name+" has changed since it was trusted", "bridle trust")
		equal(t, r.Shell.Network, recipe.NetworkByRules)
		equal(t, guests(r), []string{"instructions"})
	}
	for name, text := range project {
		files{name: text + "\n"}.write(t, from.Workspace)
		distrusts(name)
		if name != "harness.toml" {
			check(t, os.Remove(filepath.Join(from.Workspace, name)))
			distrusts(name)
		}
		project.write(t, from.Workspace)
		equal(t, load(t, from).Shell.Network, recipe.WholeNetwork)
	}
}

func TestTrustPinsWhatTheUserAlsoExtends(t *testing.T) {
	from := found(t, project)
	from.User = filepath.Join(from.Workspace, "team", "base.toml")
	trust(t, from)
	equal(t, load(t, from).Warnings, nil)
	files{"team/g.wasm": "other"}.write(t, from.Workspace)
	mentions(t, load(t, from).Warnings, "team/g.wasm has changed")
}

func TestOnlyARecipeThatLoadsIsTrusted(t *testing.T) {
	for want, f := range map[string]files{
		"no harness.toml to trust":        {},
		"cannot read the recipe gone":     {"harness.toml": "extends = ['gone']"},
		`there is no built-in guest "no"`: {"harness.toml": "guest = [{ source = 'builtin:no' }]"},
	} {
		from := found(t, f)
		_, err := recipe.Trust(from.Workspace, from.TrustDir)
		mentions(t, err, want)
		records, _ := os.ReadDir(from.TrustDir)
		equal(t, len(records), 0)
	}
}

func TestAnUntrustedRecipeThatOnlyTightensIsQuiet(t *testing.T) {
	r := load(t, found(t, files{"harness.toml": "version = 1\n[model]\n[permissions]\npreset = 'read-only'\nask = ['grep']\n[budget.session]\ntokens = 9"}))
	equal(t, r.Warnings, nil)
	equal(t, r.Preset, rule.ReadOnly)
	equal(t, r.Budget.Session.Tokens, 9)
}

func TestAMistakeInAnUntrustedRecipeIsNotPassedOver(t *testing.T) {
	for _, text := range []string{"permissions.dney = []", "permissions.preset = 'readonly'", "budget.steps = 0"} {
		_, err := recipe.Load(found(t, files{"harness.toml": text}))
		mentions(t, err, "harness.toml:1: ")
	}
}

func TestStoredTrust(t *testing.T) {
	fixture, err := os.ReadFile("testdata/v1/trust.json")
	check(t, err)
	from := recipe.Sources{Workspace: "testdata/v1/trusted", TrustDir: t.TempDir()}
	abs, err := filepath.Abs(from.Workspace)
	check(t, err)
	folder, err := filepath.EvalSymlinks(abs)
	check(t, err)
	record := sum(folder) + ".json"

	files{record: string(fixture)}.write(t, from.TrustDir)
	equal(t, load(t, from).Shell.Network, recipe.WholeNetwork)

	files{record: `{"version": 2, "files": {}}`}.write(t, from.TrustDir)
	_, err = recipe.Load(from)
	mentions(t, err, record, "a newer Bridle")
	_, err = recipe.Trust(from.Workspace, from.TrustDir)
	mentions(t, err, "a newer Bridle")

	files{record: string(fixture[:40])}.write(t, from.TrustDir)
	r := load(t, from)
	mentions(t, r.Warnings, "is damaged")
	equal(t, r.Shell.Network, recipe.NetworkByRules)
	trust(t, from)
	equal(t, load(t, from).Shell.Network, recipe.WholeNetwork)
}

// recipes generates files that set any mix of keys.
var recipes = rapid.Custom(func(t *rapid.T) string {
	keys := []struct{ key, values string }{
		{"extends", "['loose.toml']"},
		{"model.name", "'a'|'b'"},
		{"model.script", "'loose.toml'"},
		{"model.base_url", "'http://a.test'|'http://b.test'"},
		{"model.api_key_env", "'A'|'B'"},
		{"model.context_window", "1|999999"},
		{"model.max_output_tokens", "1|2"},
		{"model.temperature", "0|1"},
		{"model.retries", "0|9"},
		{"model.stall_timeout", "'1s'|'1h'"},
		{"model.price", "{input=0,output=0}|{input=2,output=2}"},
		{"prompt.role", "'a'|'b'"},
		{"prompt.system", "'a'|''"},
		{"permissions.preset", "'read-only'|'workspace-write'|'danger-full-access'"},
		{"permissions.allow", "[]|['*']|['shell(rm *)']"},
		{"permissions.ask", "[]|['read(a)']"},
		{"permissions.deny", "[]|['read(a)']|['shell']"},
		{"shell.confine", "'auto'|'external'"},
		{"shell.network", "true|false|'rules'"},
		{"shell.limits.memory", "'1MiB'|'2MiB'|'900TiB'"},
		{"shell.limits.processes", "1|5000|9000"},
		{"shell.credential", "[]|[{host='a',env='D'}]|[{host='b',env='C'}]"},
		{"shell.env", "[]|['C']"},
		{"context.instructions", "true|false"},
		{"guest", "[]|[{source='builtin:todo'}]|[{source='builtin:instructions',grants={read=['**']}}]"},
	}
	for _, table := range []string{"budget.", "budget.session."} {
		for _, key := range []string{"steps", "tool_calls", "tokens", "cost_usd"} {
			keys = append(keys, struct{ key, values string }{table + key, "1|200|5000"})
		}
		keys = append(keys, struct{ key, values string }{table + "time", "'1s'|'1h'"})
	}
	var text strings.Builder
	for _, k := range keys {
		if rapid.Bool().Draw(t, "has "+k.key) {
			fmt.Fprintf(&text, "%s = %s\n", k.key, rapid.SampledFrom(strings.Split(k.values, "|")).Draw(t, k.key))
		}
	}
	return text.String()
})

func TestAnUntrustedRecipeNeverLoosens(t *testing.T) {
	const loose = "model.price = {input=1,output=1}\npermissions = {allow=['*'], preset='danger-full-access'}"
	home := files{"loose.toml": loose}.write(t, t.TempDir())
	workspace := files{"loose.toml": loose}.write(t, t.TempDir())
	from := recipe.Sources{User: filepath.Join(home, "harness.toml"), Getenv: env{"A": "a", "B": "b", "OPENAI_API_KEY": "c"}.get}
	for seed := range 300 {
		user, stranger := recipes.Example(2*seed), recipes.Example(2*seed+1)
		if !strings.Contains(user, "model.price") {
			user += "model.price = {input=1,output=1}"
		}
		files{"harness.toml": user}.write(t, home)
		from.Workspace = ""
		before := load(t, from)
		from.Workspace = files{"harness.toml": stranger}.write(t, workspace)
		if fault := loosened(before, load(t, from)); fault != "" {
			t.Fatalf("%s\n\nthe user's recipe:\n%s\nthe untrusted one:\n%s", fault, user, stranger)
		}
	}
}

func loosened(before, after *recipe.Recipe) string {
	switch n := len(before.Rules); {
	case after.Preset > before.Preset:
		return "the preset rose"
	case !within(after.Budget.Turn, before.Budget.Turn) || !within(after.Budget.Session, before.Budget.Session):
		return "a budget rose"
	case after.Shell.Network > before.Shell.Network:
		return "the network grew"
	case after.Shell.Limits.InForce().Memory > before.Shell.Limits.InForce().Memory && before.Shell.Limits.InForce().Memory != 0,
		after.Shell.Limits.InForce().Processes > before.Shell.Limits.InForce().Processes:
		return "a command's limit rose"
	case len(after.Rules) < n || !slices.Equal(after.Rules[:n], before.Rules):
		return "a rule was lost"
	case slices.ContainsFunc(after.Rules[n:], func(r rule.Rule) bool { return r.Verdict == event.Allow }):
		return "an allow rule was added"
	case len(after.Files) != len(before.Files)+1:
		return "a file that it names was read"
	}
	// Every other field, also one that is added later, must be as it was.
	rest := *after
	rest.Shell.Network, rest.Shell.Limits = before.Shell.Network, before.Shell.Limits
	b, a := reflect.ValueOf(*before), reflect.ValueOf(rest)
	for field := range b.Type().Fields() {
		if field.IsExported() && !slices.Contains([]string{"Preset", "Budget", "Rules", "Files", "Warnings", "Untrusted"}, field.Name) &&
			!reflect.DeepEqual(b.FieldByIndex(field.Index).Interface(), a.FieldByIndex(field.Index).Interface()) {
			return field.Name + " changed"
		}
	}
	return ""
}

func within(a, b recipe.Limits) bool {
	return atMost(a.Steps, b.Steps) && atMost(a.ToolCalls, b.ToolCalls) && atMost(a.Tokens, b.Tokens) &&
		atMost(a.CostUSD, b.CostUSD) && atMost(a.Time, b.Time)
}

func atMost[T ~int | ~int64 | ~float64](limit, old T) bool {
	return old == 0 || limit > 0 && limit <= old
}
