package recipe_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

type files map[string]string

// write puts the files under dir, and returns dir.
func (f files) write(t *testing.T, dir string) string {
	t.Helper()
	for name, text := range f {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

// named gives the files as an FS whose harness.toml is the named recipe.
func (f files) named() recipe.Sources {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return recipe.Sources{FS: fsys, Named: "harness.toml", Getenv: env{}.get}
}

type env map[string]string

func (e env) get(name string) string { return e[name] }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, from recipe.Sources) *recipe.Recipe {
	t.Helper()
	r, err := recipe.Load(from)
	check(t, err)
	return r
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// mentions takes an error or warnings.
func mentions[T any](t *testing.T, got T, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(filepath.ToSlash(fmt.Sprint(got)), want) {
			t.Errorf("got %v\nwant it to mention %s", got, want)
		}
	}
}

func rules(r *recipe.Recipe) (texts []string) {
	for _, each := range r.Rules {
		texts = append(texts, fmt.Sprint(each.Verdict, " ", each))
	}
	return texts
}

// withoutGuards returns the guests but for the two guards that every recipe has.
func withoutGuards(r *recipe.Recipe) []recipe.Guest {
	return slices.DeleteFunc(slices.Clone(r.Guests), func(g recipe.Guest) bool { return g.IsDefault() && g.Builtin != "instructions" })
}

func guests(r *recipe.Recipe) (names []string) {
	for _, g := range withoutGuards(r) {
		names = append(names, g.Name)
	}
	return names
}

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func TestDefaults(t *testing.T) {
	r := load(t, recipe.Sources{User: filepath.Join(t.TempDir(), "absent.toml"), Workspace: t.TempDir(), Getenv: env{}.get})
	r.Guests = withoutGuards(r)
	equal(t, r, &recipe.Recipe{
		Shell: recipe.Shell{Network: recipe.NetworkByRules},
		Model: recipe.Model{
			BaseURL: "https://api.openai.com/v1", APIKeyEnv: "OPENAI_API_KEY",
			ContextWindow: 128000, Retries: 5, StallTimeout: 2 * time.Minute,
		},
		Preset:    rule.WorkspaceWrite,
		Budget:    recipe.Budget{Turn: recipe.Limits{Steps: 200, ToolCalls: 1000}},
		Program:   recipe.Program{Time: 30 * time.Second, Calls: 20, Memory: 64 << 20},
		Retrieval: recipe.Retrieval{IndexLimits: recipe.IndexLimits{MaxFileSize: 1 << 20, MaxFiles: 100_000}},
		Context: recipe.Context{
			Instructions: true, Providers: recipe.Providers{Items: 12, Tokens: 4000, SourceItems: 6, SourceTokens: 2500},
			Window: r.Context.Window,
		},
		Guests: []recipe.Guest{{
			Name: "instructions", Source: "builtin:instructions", Origin: "default", Builtin: "instructions",
			Config: json.RawMessage("{}"), Grants: abi.Grants{Read: []string{"*.md"}}, ContextBytes: 256 << 10,
		}},
	})
}

func TestMistakes(t *testing.T) {
	const wasm = "[[guest]]\nsource = 'g.wasm'\n"
	for text, want := range map[string]string{
		"[permissions]\ndney = []":                      `harness.toml:2: unknown key "permissions.dney" (did you mean "deny"?)`,
		"[permissions]\ndeny = ['read',\n'read(']":      `harness.toml:3: bad rule "read("`,
		"permissions.preset = 'readonly'":               `did you mean "read-only"?`,
		"version = 2\n[future]":                         "has version 2, and this Bridle reads version 1",
		"[[agent]]\nprompt = 'Review'":                  "(it belongs in the agent's recipe, in a table of its own, headed [prompt])",
		"[[agent]]\nrole = 'Reviewer'":                  "(it belongs in the agent's recipe, under [prompt])",
		"version = 0":                                   "write version = 1",
		"model.api = 'messages'":                        `takes "chat"`,
		"model.name = ''":                               "is empty",
		"model.base_url = 'localhost:8080'":             "http or https address",
		"model.base_url = 'http://u:SECRET@h'":          "must not hold a user or password",
		"model.base_url = 'http://h?k=SECRET'":          "must not have a ?",
		"model.base_url = 'http://h/chat/completions/'": "must stop before",
		"model.api_key_env = 'sk-SECRET'":               "name of an environment variable",
		"model.price = { input = 1 }":                   "needs both input and output",
		"model.script = 'gone.toml'":                    "harness.toml:1: cannot read the script gone.toml",
		"shell.env = ['A=SECRET']":                      "name of an environment variable",
		"budget.steps = 0":                              `"budget.steps" cannot be 0`,
		"budget.session.time = '0s'":                    `"budget.session.time" cannot be 0`,
		"\nbudget.session.cost_usd = 1":                 `harness.toml:2: "budget.session.cost_usd" needs the model's price`,
		"extends = ['../up.toml']":                      "outside the files",
		"extends = ['dir']":                             "it is a folder",
		`extends = ["dir\team.toml"]`:                   "use single quotes",
		"extends = ['a.toml']":                          "dir/b.toml:1: recipes extend each other in a cycle: a.toml -> dir/b.toml -> a.toml",
		strings.Repeat("#", 256<<10+1):                  "larger than 256 KiB",

		"[[guest]]":                                   "a guest needs a source",
		"[[guest]]\nsource = 'secrets'":               `did you mean "builtin:secrets"?`,
		"[[guest]]\nsource = 'builtin:secret'":        `harness.toml:2: there is no built-in guest "secret" (did you mean "secrets"?)`,
		"[[guest]]\nsource = 'https://r.test/g.wasm'": "a guest needs a source",
		"[[guest]]\nsource = 'host:a'\nsha256 = 'b'":  "sha256 pins a file",
		"[[guest]]\nsource = 'host:a b'":              "cannot name a guest",
		"[[guest]]\nsource = 'host:instructions'":     "is loaded by default",
		"[[guest]]\nsource = 'host:a'\ntool = [{}]":   "is no .wasm file",

		wasm + wasm + "mode = 'audit'":                                  `harness.toml:3: there is already a guest "g", at harness.toml:1`,
		wasm + "name = 'a__b'":                                          "cannot name a guest",
		wasm + "name = 'bridle'":                                        `"bridle" is kept for what Bridle itself tells the model`,
		wasm + "name = 'Bridle'":                                        `"Bridle" is kept for what Bridle itself tells the model`,
		wasm + "name = 'goal'":                                          `"goal" is kept for what Bridle itself tells the model`,
		wasm + "name = 'mcp'":                                           "kept for the tools of MCP servers",
		wasm + "sha256 = ''":                                            "harness.toml:3: g.wasm is not the file that the recipe pins: its sha256 is " + sum("wasm"),
		wasm + "grants.gpu = true":                                      `unknown key "guest.grants.gpu"`,
		wasm + "grants.read = ['[']":                                    "harness.toml:3: bad rule",
		wasm + "grants.read = ['']":                                     "empty pattern",
		wasm + "grants.http = ['http://h']":                             "harness.toml:3: bad rule",
		wasm + "grants.tools = ['read(a)']":                             "takes tools' names",
		wasm + "grants.env = ['$A']":                                    "name of an environment variable",
		wasm + "limits.memory = '0MiB'":                                 `"guest.limits.memory" cannot be 0`,
		wasm + "tool = [{}]":                                            "cannot name a tool",
		wasm + "tool = [{name='a'}, {name='a'}]":                        `already has a tool "a"`,
		wasm + "credential = [{host='*.test', env='A'}]":                "the one host",
		wasm + "credential = [{host='h'}]":                              `"guest.credential.env" takes the name`,
		wasm + "credential = [{host='h', env='A', header='X: SECRET'}]": "only a name",
		wasm + "credential = [{host='h', header='X', scheme='basic'}]":  "not both",
	} {
		_, err := recipe.Load(files{
			"harness.toml": text, "g.wasm": "wasm", "a.toml": "extends = ['dir/b.toml']", "dir/b.toml": "extends = ['../a.toml']",
		}.named())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.70q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestMistakesInFlags(t *testing.T) {
	for want, flags := range map[string]recipe.Flags{
		`--preset: unknown preset "readonly"`:                       {Preset: "readonly"},
		`--confine: "shell.confine" takes "auto" or "external"`:     {Confine: "no"},
		`--allow: bad rule`:                                         {Allow: []string{"("}},
		`--deny: bad rule`:                                          {Deny: []string{""}},
		`--budget: "steps" is not KEY=VALUE`:                        {Budget: []string{"steps"}},
		`--budget: unknown key "budget.step" (did you mean "steps"`: {Budget: []string{"step=1"}},
		`--budget: "budget.time" takes a time with a unit`:          {Budget: []string{"time=30"}},
		`--budget: "budget.tokens" cannot be 0`:                     {Budget: []string{"tokens=0"}},
		`--budget: "budget.cost_usd" needs the model's price`:       {Budget: []string{"cost_usd=0.5"}},
	} {
		_, err := recipe.Load(recipe.Sources{Flags: flags})
		mentions(t, err, want)
	}
}

func TestLaterLayersOverrideButRulesAndGuestsAddUp(t *testing.T) {
	dir := files{
		"user.toml": `
prompt = { role = "user", system = "user" }
permissions = { preset = "read-only", deny = ["read(a)"] }
shell = { network = true, confine = "external" }
budget = { steps = 1, tokens = 1 }
guest = [{ source = "builtin:secrets" }]`,
		"named.toml": `
prompt.role = ""
permissions.deny = []
shell.network = false
budget = { steps = 2, tokens = 2 }
guest = [{ source = "builtin:instructions" }]`,
		"harness.toml": "never read",
	}.write(t, t.TempDir())
	r := load(t, recipe.Sources{
		User: filepath.Join(dir, "user.toml"), Named: filepath.Join(dir, "named.toml"), Workspace: dir,
		Flags: recipe.Flags{
			Preset: "danger-full-access", Confine: "auto", Allow: []string{"read(a)"}, Deny: []string{"grep"},
			Budget: []string{"steps=3", "session.time = 1h"},
		},
	})
	equal(t, r.Prompt, recipe.Prompt{System: "user"})
	equal(t, r.Preset, rule.DangerFullAccess)
	equal(t, r.Shell, recipe.Shell{})
	equal(t, r.Budget, recipe.Budget{Turn: recipe.Limits{Steps: 3, ToolCalls: 1000, Tokens: 2}, Session: recipe.Limits{Time: time.Hour}})
	equal(t, rules(r), []string{"deny read(a)", "allow read(a)", "deny grep"})
	equal(t, guests(r), []string{"secrets", "instructions"})
}

func TestTheSameGuestInTwoLayersCountsOnce(t *testing.T) {
	dir := files{
		"user.toml": "guest = [{ source = 'g.wasm', config = { a = 1, b = 2 } }, { source = 'builtin:todo' }]",
		"g.wasm":    "wasm", "copy/g.wasm": "wasm", "other/g.wasm": "other",
	}.write(t, t.TempDir())
	from := recipe.Sources{User: filepath.Join(dir, "user.toml"), Named: filepath.Join(dir, "named.toml")}
	files{"named.toml": "guest = [{ source = 'builtin:todo' }, { source = 'copy/g.wasm', config = { b = 2, a = 1 } }]"}.write(t, dir)
	equal(t, guests(load(t, from)), []string{"instructions", "g", "todo"})

	for _, differs := range []string{
		"source = 'other/g.wasm', config = { a = 1, b = 2 }", "source = 'g.wasm'",
		"source = 'builtin:todo', grants.state = true", "source = 'builtin:todo', on_error = 'skip'",
		"source = 'builtin:clock', name = 'todo'",
	} {
		files{"named.toml": "guest = [{ " + differs + " }]"}.write(t, dir)
		_, err := recipe.Load(from)
		mentions(t, err, "named.toml:1", "differs from this one")
	}
}

func TestAServerOrAgentGivenTwiceCountsOnceUnlessItDiffers(t *testing.T) {
	const server, agent = "[[mcp]]\nname = 's'\ncommand = ['x']\n", "[[agent]]\nname = 'a'\nrecipe = 'a.toml'\n"
	with := func(base, child string) recipe.Sources {
		return files{"harness.toml": "extends = ['base.toml']\n" + server + agent, "base.toml": base, "a.toml": child, "b.toml": ""}.named()
	}
	r := load(t, with(server+agent, server))
	equal(t, []int{len(r.Servers), len(r.Agents), len(r.Agents[0].Recipe.Servers)}, []int{1, 1, 0})
	for want, from := range map[string]recipe.Sources{
		`harness.toml:2: there is already an MCP server "s", at base.toml:1`:  with(server+"env = ['A']", ""),
		`harness.toml:5: there is already an agent "a", at base.toml:1`:       with(agent+"description = 'd'", ""),
		`an agent "a", at base.toml:1, which differs`:                         with(strings.Replace(agent, "a.toml", "b.toml", 1), ""),
		`a.toml:1: a sub-agent inherits the MCP server "s" of harness.toml:2`: with("", server+"env = ['A']"),
	} {
		_, err := recipe.Load(from)
		mentions(t, err, want)
	}
}

func TestEveryPathMayStartAtTheHomeFolder(t *testing.T) {
	home := files{"a.toml": "", "b.toml": "", "replies.toml": "", "g.js": "", "skills/s/SKILL.md": "", "k": version1(t)["handbook.bridle"]}.write(t, t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	own := files{"harness.toml": `extends = ["~/a.toml"]
		model.script = "~/replies.toml"
		context.skill_dirs = ["~/skills"]
		guest = [{ source = "~/g.js" }]
		mcp = [{ name = "s", command = ["~/serve"] }]
		knowledge = [{ source = "~/k" }]
		agent = [{ name = "b", recipe = "~/b.toml" }]`}
	r := load(t, recipe.Sources{Named: filepath.Join(own.write(t, t.TempDir()), "harness.toml")})
	got := []string{r.SkillDirs[0].Path, r.Servers[0].Command[0]}
	for _, f := range r.Files[1:] {
		got = append(got, f.Path)
	}
	var want []string
	for _, name := range []string{"skills", "serve", "a.toml", "replies.toml", "g.js", "k", "b.toml"} {
		want = append(want, filepath.Join(home, name))
	}
	equal(t, got, want)

	_, err := recipe.Load(own.named())
	mentions(t, err, "outside the files that come with the recipe")
}

func TestAFileReachedTwiceCountsOnce(t *testing.T) {
	dir := files{
		"team/base.toml": "prompt.role = 'base'\npermissions.deny = ['grep']\n[[guest]]\nsource = 'g.wasm'\nsha256 = '" + strings.ToUpper(sum("wasm")) + "'",
		"team/g.wasm":    "wasm",
		"team/left.toml": "extends = ['base.toml']\nprompt.role = 'left'",
		"right.toml":     "extends = ['./team/base.toml']",
		"harness.toml":   "extends = ['team/left.toml', 'right.toml']",
	}.write(t, t.TempDir())
	top := filepath.Join(dir, "harness.toml")
	for _, from := range []recipe.Sources{
		{Named: top},
		{User: top, Named: top},
		{User: top, Workspace: dir},
		{User: filepath.Join(dir, "right.toml"), Named: top},
	} {
		r := load(t, from)
		equal(t, r.Prompt.Role, "left")
		equal(t, rules(r), []string{"deny grep"})
		equal(t, guests(r), []string{"instructions", "g"})
		equal(t, r.Warnings, nil)
		equal(t, len(r.Files), 5)
		equal(t, slices.ContainsFunc(r.Files, func(f recipe.File) bool { return f.Path == filepath.Join(dir, "team", "g.wasm") }), true)
	}
}

func TestExtendsIsBounded(t *testing.T) {
	deep, wide := files{"harness.toml": "extends = ['0']"}, files{}
	var list strings.Builder
	for i := range 300 {
		deep[fmt.Sprint(i)] = fmt.Sprintf("extends = ['%d']", i+1)
		wide[fmt.Sprint(i)] = ""
		fmt.Fprintf(&list, "'%d',", i)
	}
	wide["harness.toml"] = "extends = [" + list.String() + "]"
	_, err := recipe.Load(deep.named())
	mentions(t, err, "more than 16 deep")
	_, err = recipe.Load(wide.named())
	mentions(t, err, "more than 256 files")
}

func FuzzLoad(f *testing.F) {
	v1 := version1(f)
	f.Add(v1["harness.toml"], "session.time=1h")
	f.Add("extends = ['check.js', 'harness.toml']\nmodel.script = 'check.js'", "steps=1e3")
	f.Fuzz(func(t *testing.T, text, budget string) {
		v1["harness.toml"] = text
		from := v1.named()
		from.Flags.Budget = []string{budget}
		r, err := recipe.Load(from)
		if err != nil {
			if text := err.Error(); !namesAFile(text, v1) && !strings.HasPrefix(text, "--budget: ") {
				t.Fatalf("the error says not where: %v", err)
			}
			return
		}
		if r.Budget.Turn.Steps <= 0 || r.Budget.Turn.ToolCalls <= 0 || r.Preset == 0 {
			t.Fatalf("a default was lost: %+v", r)
		}
	})
}

func namesAFile(text string, among files) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(among)), func(name string) bool { return strings.Contains(text, name) })
}
