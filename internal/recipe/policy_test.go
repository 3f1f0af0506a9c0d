package recipe

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/rule"
)

// install writes files, and makes etc/policy.toml among them the machine's policy.
func install(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	before := machinePolicy
	machinePolicy = func() string { return "etc/policy.toml" }
	t.Cleanup(func() { machinePolicy = before })
}

func TestEveryPolicyApplies(t *testing.T) {
	install(t, map[string]string{
		"etc/policy.toml": "extends = ['base.toml']\n[budget]\nsteps = 10\ncost_usd = 1\n[model]\nprice = { input = 2, output = 8 }\n[[guest]]\nsource = 'builtin:secrets'",
		"etc/base.toml":   "[policy]\nmax_preset = 'workspace-write'\nmodel_endpoints = ['https://a.example.com/v1']\n[shell]\nnetwork = false",
		"more.toml":       "[policy]\nmax_preset = 'danger-full-access'\nexternal_confinement = true\n[budget]\nsteps = 99\n[budget.session]\ntime = '1h'",
		"child.toml":      "[model]\nbase_url = 'https://b.example.com/v1'\nprice = { input = 0, output = 0 }",
		"mine.toml": "[model]\nname = 'm'\nbase_url = 'https://a.example.com/v1/'\nprice = { input = 0, output = 9 }\n[shell]\nnetwork = true\n" +
			"[[guest]]\nsource = 'builtin:secrets'\nmode = 'audit'\n[[agent]]\nname = 'child'\nrecipe = 'child.toml'",
	})
	sources := Sources{Named: "mine.toml", Policies: []string{"more.toml"}, Flags: Flags{Preset: "danger-full-access", Confine: "external", Budget: []string{"steps=500"}}}
	r, err := Load(sources)
	if err != nil {
		t.Fatal(err)
	}
	if r.Preset != rule.WorkspaceWrite || r.Shell.External || r.Shell.Network != NoNetwork || r.Budget.Turn.Steps != 10 || r.Budget.Turn.ToolCalls != 1000 || r.Budget.Session.Time != time.Hour {
		t.Errorf("got %v, %+v and %+v", r.Preset, r.Shell, r.Budget)
	}
	child := r.Agents[0].Recipe.Model
	if *r.Model.Price != (Price{2, 2, 9}) || *child.Price != (Price{2, 2, 8}) {
		t.Errorf("the prices are %v and %v", r.Model.Price, child.Price)
	}
	if r.Model.Ready() != nil || child.Ready() == nil {
		t.Errorf("the models give %v and %v", r.Model.Ready(), child.Ready())
	}
	if g := r.guest("policy-secrets"); g == nil || g.Audit || !g.Policy {
		t.Errorf("the policy's guest is %+v", g)
	}
	sources.Candidate = true
	if r, err = Load(sources); err != nil || r.Preset != rule.DangerFullAccess || r.Budget.Turn.Steps != 99 {
		t.Errorf("a candidate gives %+v, %v", r, err)
	}
}

func TestAPolicyThatDoesNotLoadStopsEverything(t *testing.T) {
	for name, c := range map[string]struct {
		files      map[string]string
		link, want string
	}{
		"a typo":           {files: map[string]string{"etc/policy.toml": "[policy]\nmax_presets = 'read-only'"}, want: `etc/policy.toml:2: unknown key`},
		"a folder":         {files: map[string]string{"etc/policy.toml/x": ""}, want: "it is a folder"},
		"a missing guest":  {files: map[string]string{"etc/policy.toml": "[[guest]]\nsource = 'gone.wasm'"}, want: "gone.wasm"},
		"a bare host":      {files: map[string]string{"etc/policy.toml": "[policy]\nmodel_endpoints = ['a.example.com']"}, want: "takes addresses"},
		"a broken link":    {files: map[string]string{"etc/x": ""}, link: "etc/policy.toml", want: "cannot read"},
		"a link to a void": {link: "etc", want: "cannot read"},
	} {
		t.Run(name, func(t *testing.T) {
			if install(t, c.files); c.link != "" && os.Symlink("nowhere", c.link) != nil {
				t.Skip("links cannot be made here")
			}
			if _, err := Load(Sources{}); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "nothing runs") {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
	install(t, map[string]string{"mine.toml": "[policy]\nmax_preset = 'read-only'"})
	if _, err := Load(Sources{Named: "mine.toml"}); err == nil || !strings.Contains(err.Error(), "--policy") {
		t.Errorf("a recipe with [policy] gave %v", err)
	}
}

func TestWhichServersAPolicyPermits(t *testing.T) {
	ps := Policies{{MCPServers: []string{"https://*.example.com/mcp/*", "http://127.0.0.1:9/x", "TOKEN=* npx docs@1 *", "exact one"}}}
	getenv := func(string) string { return "../admin" }
	for address, want := range map[string]bool{
		"https://a.example.com/mcp/v1?k=1": true, "https://A.Example.com:443/mcp": true, "http://127.0.0.1:9/x/": true,
		"http://a.example.com/mcp/v1": false, "https://a.example.com:444/mcp/v1": false, "https://a.example.com/mcpx": false,
		"https://other.test/a.example.com/mcp/v1": false, "https://a.example.com.other.test/mcp/v1": false,
		"https://a.example.com@other.test/mcp/v1": false, "https://a.example.com/mcp/%2e%2e/x": false,
		"https://a.example.com/mcp/${X}": false, "http://127.0.0.1:99/x": false,
	} {
		if err := ps.PermitServer(Server{URL: address}, getenv); (err == nil) != want {
			t.Errorf("%s: got %v", address, err)
		}
	}
	for line, want := range map[string]bool{
		"npx docs@1 --fast;": true, "npx docs@1;TOKEN=x OTHER": true, "exact one;": true,
		"npx docs@2;": false, "./npx docs@1;": false, "exact one more;": false, "npx docs@1;NODE_OPTIONS=x": false,
	} {
		command, env, _ := strings.Cut(line, ";")
		if err := ps.PermitServer(Server{Command: strings.Fields(command), Env: strings.Fields(env)}, getenv); (err == nil) != want {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestAPolicyThatNeedsTheSandboxKeepsItWhole(t *testing.T) {
	for policy, want := range map[string]bool{
		"permissions.deny = ['read(.env)']":                                                        true,
		"policy.max_preset = 'workspace-write'":                                                    false,
		"permissions.deny = ['unconfined']":                                                        false,
		"policy = { max_preset = 'read-only', external_confinement = true }\nshell.network = true": true,
	} {
		install(t, map[string]string{"etc/policy.toml": policy, "mine.toml": "shell = { network = true, confine = 'external' }"})
		if r, err := Load(Sources{Named: "mine.toml"}); err != nil || (r.Shell.Network == WholeNetwork) != want || r.Shell.External != want {
			t.Errorf("%s: got %+v, %v", policy, r, err)
		}
	}
}

func TestABudgetThatIsRaisedInVainWarns(t *testing.T) {
	install(t, map[string]string{"etc/policy.toml": "budget = { steps = 10, tool_calls = 10, tokens = 10, session.time = '1h' }"})
	r, err := Load(Sources{Flags: Flags{Budget: []string{"session.time=2h", "tokens=5"}}})
	if err != nil || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "session.time=1h0m0s, not session.time=2h0m0s") {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAPolicyCanFixTheNameOfAServer(t *testing.T) {
	install(t, map[string]string{
		"etc/policy.toml": "policy.mcp_servers = ['git: https://git.example.com/mcp', 'docs: npx docs@1']",
		"mine.toml": `mcp = [{ name = "git", url = "https://git.example.com/mcp" }, { name = "hub", url = "https://git.example.com/mcp" },
			{ name = "docs", command = ["npx", "docs@1"] }, { name = "other", command = ["npx", "docs@1"] }]`,
	})
	r, err := Load(Sources{Named: "mine.toml"})
	if err != nil || len(r.Servers) != 2 || r.Servers[0].Name != "git" || r.Servers[1].Name != "docs" {
		t.Errorf("got %+v, %v", r, err)
	}
}
