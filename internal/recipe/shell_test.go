package recipe_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
)

func credential(more string) string {
	return "shell.credential = [{ host = 'a.test', env = 'TOKEN'" + more + " }]"
}

func server(more string) string { return "mcp = [{ name = 'm', command = ['m']" + more + " }]" }

func underPolicy(t *testing.T, policy, text string) *recipe.Recipe {
	t.Helper()
	dir := files{"a.toml": text, "policy.toml": policy, "sub.toml": server(", confine = false")}.write(t, t.TempDir())
	t.Chdir(dir)
	return load(t, recipe.Sources{Named: "a.toml", Policies: []string{"policy.toml"}, Candidate: true, Getenv: env{}.get})
}

// stored returns a recipe's limits as a journal gives them back.
func stored(t testing.TB, r *recipe.Recipe) (limits event.Limits) {
	data, err := json.Marshal(r.Limits())
	check(t, err)
	check(t, json.Unmarshal(data, &limits))
	return limits
}

func TestVersion1Network(t *testing.T) {
	t.Chdir("testdata/v1")
	r := load(t, recipe.Sources{Named: "network.toml", Policies: []string{"network-policy.toml"}, Candidate: true, Getenv: env{}.get})
	equal(t, r.Shell, recipe.Shell{
		Network: recipe.NetworkByRules, Limits: recipe.ShellLimits{Memory: 32 << 20, Processes: 9}, Withheld: []string{"A_TOKEN", "B_TOKEN", "C_TOKEN"},
		Credentials: []recipe.ShellCredential{
			{Credential: recipe.Credential{Host: "a.test", Env: "A_TOKEN", Scheme: "bearer"}, Commands: []string{"git *", "gh *"}, Origin: "network.toml:7"},
			{Credential: recipe.Credential{Host: "b.test:8", Env: "B_TOKEN", Scheme: "basic"}, Origin: "network.toml:12"},
			{Credential: recipe.Credential{Host: "c.test", Env: "C_TOKEN", Header: "X-Key"}, Origin: "network.toml:17"},
		},
	})
	equal(t, r.Servers[0].Grants, recipe.ServerGrants{Read: []string{"docs/**"}, Write: []string{}, HTTP: []string{"GET a.test/**"}})
	equal(t, r.Servers[1].Grants, recipe.ServerGrants{})
	equal(t, []bool{r.Servers[0].Unconfined, r.Servers[1].Unconfined}, []bool{false, true})
	mentions(t, r.Warnings, "32 MiB of memory and 9 processes, not 64 MiB")
}

func TestMistakesInShellAndServers(t *testing.T) {
	const remote = "[[mcp]]\nname = 'm'\nurl = 'https://a.test'\n"
	const local = "[[mcp]]\nname = 'm'\ncommand = ['m']\n"
	for text, want := range map[string]string{
		"[shell]\nnetwork = 'true'":                                              `a.toml:2: "shell.network" takes "rules"`,
		"[shell]\nnetwork = ['a.test']":                                          `a.toml:2: "shell.network" takes "rules"`,
		"shell.limits.processes = 0":                                             "cannot be 0",
		"shell.limits.memory = 8":                                                "a size with a unit",
		"[[shell.credential]]\nenv = 'A'\nhost = '*'":                            "a.toml:3: a credential needs the one host",
		"[[shell.credential]]\nhost = 'a.test'":                                  "shell.credential.env",
		credential(", commands = []"):                                            "leave it out for every command",
		credential(", commands = ['git | sh']"):                                  "bad rule",
		credential(", scheme = 'basic', header = 'X'"):                           "not both",
		credential(" }, { host = 'a.test', env = 'TOKEN', commands = ['git *']"): "there is already a credential",
		remote + "confine = true":                                                "a.toml:4: confine and grants go with a command",
		remote + "grants.read = []":                                              "a.toml:4: confine and grants go with a command",
		local + "confine = false\ngrants.http = []":                              "a.toml:5: grants narrow a confined server",
		local + "[mcp.grants]\nhttp = ['https://a.test']":                        "a.toml:5: in grants.http: bad rule",
		local + "grants.write = ['']":                                            "grants.write has an empty pattern",
		local + "grants.tools = []":                                              `unknown key "mcp.grants.tools"`,
	} {
		dir := files{"a.toml": text}.write(t, t.TempDir())
		_, err := recipe.Load(recipe.Sources{Named: filepath.Join(dir, "a.toml")})
		mentions(t, err, want)
	}
}

func TestNoCommandGetsTheVariableOfACredential(t *testing.T) {
	r := loadText(t, "shell.env = ['TOKEN', 'A']\n"+credential(""))
	equal(t, r.Shell.Env, []string{"A"})
	mentions(t, r.Warnings, "TOKEN is left out")

	held, _, err := r.Hold(event.Limits{}, recipe.Flags{})
	check(t, err)
	equal(t, len(held.Shell.Credentials), 0)
	equal(t, held.Shell.Withheld, []string{"TOKEN"})
}

func TestAnUntrustedShellTableOnlyTightens(t *testing.T) {
	loose := "shell.network = true\nshell.limits = { memory = '900TiB', processes = 5000 }\n" + credential("") + "\n" + server(", confine = false")
	r := load(t, found(t, files{"harness.toml": loose}))
	equal(t, r.Shell, recipe.Shell{Network: recipe.NetworkByRules})
	equal(t, len(r.Servers), 0)
	mentions(t, r.Warnings, "mcp", "shell.network", "shell.limits.processes", "shell.credential")

	r = load(t, found(t, files{"harness.toml": "shell = { network = false, limits = { memory = '1MiB', processes = 5 } }"}))
	equal(t, r.Shell, recipe.Shell{Limits: recipe.ShellLimits{Memory: 1 << 20, Processes: 5}})
	equal(t, r.Warnings, nil)
}

func TestASubAgentsShellIsWithinItsParents(t *testing.T) {
	parent := "shell.limits.processes = 50\nagent = [{ name = 'sub', recipe = 'sub.toml' }]\n" + credential(", commands = ['git *', 'gh *']")
	for text, want := range map[string]string{
		"": `"rules" 50 [TOKEN for a.test (only git *, gh *)]`,
		"shell = { network = true, limits.processes = 51 }":  `"rules" 50 [TOKEN for a.test (only git *, gh *)]`,
		"shell = { network = false, limits.processes = 5 }":  `false 5 [TOKEN for a.test (only git *, gh *)]`,
		"shell.credential = []":                              `"rules" 50 []`,
		credential(""):                                       `"rules" 50 [TOKEN for a.test (only git *, gh *)]`,
		credential(", commands = ['gh *', 'curl *']"):        `"rules" 50 [TOKEN for a.test (only gh *)]`,
		credential(", commands = ['curl *']"):                `"rules" 50 []`,
		"shell.credential = [{ host = 'b', env = 'TOKEN' }]": `"rules" 50 []`,
	} {
		dir := files{"a.toml": parent, "sub.toml": text}.write(t, t.TempDir())
		s := load(t, recipe.Sources{Named: filepath.Join(dir, "a.toml")}).Agents[0].Recipe.Shell
		equal(t, fmt.Sprint(s.Network, s.Limits.Processes, s.Credentials), want)
	}
}

func TestANewSubAgentGetsNoMoreThanTheSessionKeeps(t *testing.T) {
	before := stored(t, loadText(t, "shell = { network = false, limits.processes = 5 }"))
	dir := files{"a.toml": "agent = [{ name = 'sub', recipe = 'sub.toml' }]\n" + credential(""), "sub.toml": ""}.write(t, t.TempDir())
	held, _, err := load(t, recipe.Sources{Named: filepath.Join(dir, "a.toml")}).Hold(before, recipe.Flags{})
	check(t, err)
	s := held.Agents[0].Recipe.Shell
	equal(t, fmt.Sprint(s.Network, s.Limits.Processes, s.Credentials), "false 5 []")
}

func verdictOn(r *recipe.Recipe, host string) event.Finding {
	rules := r.Policies.Cap(rule.NewSet(workspace.Workspace{Root: "/w", Dir: "/w"}, r.Preset, false, r.Rules))
	return rules.JudgeEffect(abi.Effect{Kind: abi.HTTP, Method: rule.Connect, URL: "https://" + host, Process: true})
}

func TestWhichHostsAPolicyPermitsEvenOnceItIsGone(t *testing.T) {
	const mine, allow = "permissions.allow = ['http(a.test)', 'http(b.test)']", "\npermissions.allow = ['http(a.test)']"
	for policy, want := range map[string]string{
		"permissions.deny = ['grep']":                                         "allow allow",
		"policy.model_endpoints = []":                                         "allow allow",
		"policy.max_preset = 'workspace-write'":                               "deny deny",
		"policy.max_preset = 'workspace-write'" + allow:                       "allow deny",
		"policy.max_preset = 'workspace-write'\nshell.network = true" + allow: "allow ask",
		"shell.network = 'rules'" + allow:                                     "allow deny",
		"shell.network = 'rules'\npermissions.allow = ['http', 'http(*)']":    "deny deny",
	} {
		r := underPolicy(t, policy, mine)
		held, _, err := loadText(t, mine).Hold(stored(t, r), recipe.Flags{})
		check(t, err)
		for _, each := range []*recipe.Recipe{r, held} {
			equal(t, policy+fmt.Sprint(verdictOn(each, "a.test").Verdict, verdictOn(each, "b.test").Verdict), policy+want)
		}
	}
	r := underPolicy(t, "shell.network = false"+allow, mine)
	equal(t, r.Shell.Network, recipe.NoNetwork)
	equal(t, r.Warnings, nil)
	mentions(t, verdictOn(r, "a.test"), "denied by rule shell.network (policy.toml:1)", "a.test")
}

func TestWhichPoliciesPermitAnUnconfinedServer(t *testing.T) {
	for policy, want := range map[string]bool{
		"permissions.deny = ['grep']":                                      true,
		"policy.unconfined_servers = false":                                false,
		"policy.max_preset = 'workspace-write'":                            false,
		"permissions.ask = ['unconfined']":                                 false,
		"shell.network = 'rules'":                                          false,
		"policy.external_confinement = false":                              false,
		"policy = { max_preset = 'read-only', unconfined_servers = true }": true,
	} {
		r := underPolicy(t, policy, server(", confine = false"))
		child := underPolicy(t, policy, "agent = [{ name = 'sub', recipe = 'sub.toml' }]").Agents[0].Recipe
		held, _, err := loadText(t, "").Hold(stored(t, r), recipe.Flags{})
		check(t, err)
		added := held.Policies.PermitServer(recipe.Server{Name: "n", Command: []string{"n"}, Unconfined: true}, env{}.get)
		if got := []bool{r.Servers[0].Unconfined, child.Servers[0].Unconfined, added == nil}; got[0] != want || got[1] != want || got[2] != want {
			t.Errorf("%s: got %v", policy, got)
		}
	}
}

func TestAPolicyRaisesNoLimitAndGivesNoCredential(t *testing.T) {
	r := underPolicy(t, "shell.limits = { memory = '1MiB', processes = 9000 }\n"+credential(""), "")
	equal(t, r.Shell, recipe.Shell{Network: recipe.NetworkByRules, Limits: recipe.ShellLimits{Memory: 1 << 20}})
	mentions(t, r.Warnings, "Left out: shell.credential")
}

// Each row goes from the tightest setting to the loosest.
var exitSettings = [][]string{
	{"shell.network = false", "", "shell.network = true"},
	{"shell.limits.processes = 9", "", "shell.limits.processes = 9000"},
	{"shell.limits.memory = '1MiB'", "shell.limits.memory = '2MiB'", "shell.limits.memory = '900TiB'"},
	{"", credential(", commands = ['git *']"), credential(", commands = ['git *', 'gh *']"), credential("")},
	{
		server(", grants = { read = [], write = [], http = [] }"), server(", grants = { read = ['a'], write = [], http = [] }"),
		server(", grants = { write = ['a'], http = ['a.test'] }"), server(", grants.http = ['a.test', 'b.test']"), server(""), server(", confine = false"),
	},
}

// Promise 8: over any series of edits and resumes, a session has the tightest that it has met of each setting.
func TestASessionKeepsItsTightestExits(t *testing.T) {
	loaded := map[string]*recipe.Recipe{}
	recipeOf := func(levels []int) *recipe.Recipe {
		var lines []string
		for i, level := range levels {
			lines = append(lines, exitSettings[i][level])
		}
		text := strings.Join(lines, "\n")
		if loaded[text] == nil {
			loaded[text] = loadText(t, text)
		}
		return loaded[text]
	}
	testenv.Check(t, 60, func(rt *rapid.T) {
		draw := func() (levels []int) {
			for _, row := range exitSettings {
				levels = append(levels, rapid.IntRange(0, len(row)-1).Draw(rt, "level"))
			}
			return levels
		}
		tightest := draw()
		session := recipeOf(tightest)
		for range 3 {
			levels, loosened := draw(), false
			for i, level := range levels {
				loosened = loosened || level > tightest[i]
				tightest[i] = min(tightest[i], level)
			}
			held, kept, err := recipeOf(levels).Hold(stored(t, session), recipe.Flags{})
			check(t, err)
			got, _ := json.Marshal(held.Limits())
			want, _ := json.Marshal(recipeOf(tightest).Limits())
			if string(got) != string(want) || loosened != (len(kept) > 0) {
				rt.Fatalf("having kept %q, got\n%s\nwant\n%s", kept, got, want)
			}
			session = held
		}
	})
}
