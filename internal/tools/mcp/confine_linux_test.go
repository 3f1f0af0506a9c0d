package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// worker is the command of a server that reads, writes and fetches what it is told to. It does a chore as it starts.
func worker(t *testing.T, chore string, args ...string) []string {
	self, err := os.Executable()
	check(t, err)
	return append([]string{self, "play", "worker", chore}, args...)
}

const tool = "mcp__s__work"

func chore(verb, object string) string { return fmt.Sprintf(`{"verb":%q,"object":%q}`, verb, object) }

// permissions allows the servers' tools, and what some more rules do.
func permissions(allowed ...string) string {
	return "[permissions]\nallow = ['" + strings.Join(append(allowed, "mcp__*"), "', '") + "']\n"
}

// elsewhere makes a folder outside the workspace.
func elsewhere(t *testing.T, files map[string]string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	hosttest.WriteFiles(t, dir, files)
	return dir
}

// site is a web server on loopback, which counts its requests.
type site struct {
	url, host string
	hits      atomic.Int32
}

func newSite(t *testing.T) *site {
	s := new(site)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.hits.Add(1)
		fmt.Fprint(w, "a page")
	}))
	t.Cleanup(web.Close)
	s.url, s.host = web.URL, web.Listener.Addr().String()
	return s
}

func TestAServerGetsWhatAJobGets(t *testing.T) {
	t.Parallel()
	dir := elsewhere(t, map[string]string{"named/a": "named", "named/id.pem": "key", "other/b": "other", "one/db": "rows", "one/beside": "more"})
	r := newRigWith(t, hosttest.Setup{
		Recipe: permissions() + "deny = ['read(*.pem)', 'write(vendor/**)']\n" +
			entry("s", worker(t, "-", dir+"/named", "--db="+dir+"/one/db"), `env = ["TMPDIR=/tmp/own", "HTTPS_PROXY=http://127.0.0.1:1"]`),
		Files: map[string]string{"a": "text", ".env": "PORT=80\nTOKEN=a-real-secret\n", "key.pem": "key", "vendor/x": "x"},
	})
	r.works(tool, chore("read", "a"), "text")
	r.works(tool, chore("write", "made"), "Files changed: ")
	hosttest.Lacks(t, r.works(tool, chore("read", ".env"), "PORT=80"), "a-real-secret")
	r.fails(tool, chore("read", "key.pem"))
	r.fails(tool, chore("write", "vendor/x"), "write(vendor/**) keeps it from")
	hosttest.Lacks(t, r.works("mcp__s__env", "{}", "TMPDIR=/tmp/own\n", "HTTPS_PROXY=", "/mcp-s/"), "127.0.0.1:1\n")

	r.works(tool, chore("read", dir+"/named/a"), "named")
	r.works(tool, chore("read", dir+"/one/db"), "rows")
	r.fails(tool, chore("read", dir+"/one/beside"))
	r.fails(tool, chore("read", dir+"/named/id.pem"))
	r.fails(tool, chore("write", dir+"/named/sub"), `allow = ["write(`+dir+`/named)"]`)
	r.fails(tool, chore("read", dir+"/other/b"), `allow = ["read(`+dir+`/other/b)"]`)

	// The rule that it was found to lack takes hold at its next call, and any other costs it nothing.
	check(t, r.session.Allow(t.Context(), "read("+dir+"/other/b)", false))
	r.works(tool, chore("read", dir+"/other/b"), "other")
	pid := r.works("mcp__s__pid", "{}")
	check(t, r.session.Allow(t.Context(), "read("+dir+"/one)", false))
	same(t, r.works("mcp__s__pid", "{}"), pid)
}

func TestAnArgumentOpensNoCredentials(t *testing.T) {
	home := elsewhere(t, map[string]string{".ssh/id": "key", "notes": "mine", "work/a": "open"})
	t.Setenv("HOME", home)
	r := newRigWith(t, hosttest.Setup{Recipe: permissions()})
	check(t, os.Symlink(home+"/notes", r.Workspace+"/link"))
	args := []string{"/", "~", home + "/.ssh", home + "/.ssh/id", "link", "~/work", r.Options.DataDir}
	check(t, r.session.AddMCPServer(t.Context(), host.MCPServer{Name: "s", Command: worker(t, "-", args...)}))
	r.works(tool, chore("read", home+"/work/a"), "open")
	own, err := dirs.Under(r.Options.DataDir)
	check(t, err)
	_, err = os.Stat(own.Journal)
	check(t, err)
	for _, path := range []string{home + "/.ssh/id", home + "/notes", "link", own.Journal} {
		r.fails(tool, chore("read", path))
	}
	hosttest.Contains(t, r.notices(), `allow = ["read(/)"]`, `allow = ["read(`+home+`)"]`)
}

func TestARuleOnAllReadingLeavesAServerItsProgram(t *testing.T) {
	t.Parallel()
	dir := elsewhere(t, map[string]string{"a": "far"})
	for _, rule := range []string{"deny = ['read']", "ask = ['read(**)']"} {
		r := newRigWith(t, hosttest.Setup{
			Recipe: permissions() + rule + entry("s", worker(t, "-", dir, "a", "a.js")), Files: map[string]string{"a": "near", "a.js": "code"},
		})
		for _, path := range []string{"a", "a.js", dir + "/a"} {
			r.fails(tool, chore("read", path))
		}
		hosttest.Contains(t, r.notices(), "covers all reading")
	}
}

func TestAScriptGetsItsPackage(t *testing.T) {
	t.Parallel()
	dir := elsewhere(t, map[string]string{
		"mono/srv/package.json": "{}", "mono/srv/dist/main.js": "", "mono/srv/data": "own", "mono/srv/.env": "TOKEN=x", "mono/srv/.env.production": "TOKEN=x",
		"mono/node_modules/dep/index.js": "dep", "mono/other": "",
		"venv/pyvenv.cfg": "", "venv/bin/python": "", "venv/lib/site.py": "site", "loose/main.py": "", "loose/util.py": "util", "loose/token": "",
	})
	check(t, os.WriteFile(dir+"/tool", []byte("#!"+dir+"/venv/bin/python\n"), 0o755))
	r := newRigWith(t, hosttest.Setup{Recipe: permissions() + entry("s", worker(t, "-", dir+"/mono/srv/dist/main.js", dir+"/tool", dir+"/loose/main.py"))})
	for _, name := range []string{"mono/srv/data", "mono/node_modules/dep/index.js", "venv/lib/site.py", "loose/util.py"} {
		r.works(tool, chore("read", dir+"/"+name))
	}
	for _, name := range []string{"mono/srv/.env", "mono/srv/.env.production", "mono/other", "loose/token"} {
		r.fails(tool, chore("read", dir+"/"+name))
	}
}

func TestGrantsNarrowFiles(t *testing.T) {
	t.Parallel()
	dir := elsewhere(t, map[string]string{"a": "ruled", "shut/b": ""})
	r := newRigWith(t, hosttest.Setup{
		Recipe: permissions("write("+dir+"/a)") + "deny = ['read(docs/secret)']\n" + entry("s", worker(t, "-", ".", "config"),
			"grants = { read = ['docs/**', 'link/**', '"+dir+"/shut'], write = ['out/**', 'docs/log', './missing'] }"),
		Files: map[string]string{"docs/a": "doc", "docs/log": "", "docs/secret": "", "src/b": "code", "config": "set", ".env": "A=1", "docs/.env": "TOKEN=a-real-secret"},
	})
	r.works(tool, chore("read", "docs/a"), "doc")
	r.works(tool, chore("read", "config"), "set")
	r.works(tool, chore("write", "out/new"))
	r.works(tool, chore("write", "docs/log"))
	hosttest.Lacks(t, r.works(tool, chore("read", "docs/.env"), "TOKEN="), "a-real-secret")
	r.fails(tool, chore("read", "src/b"), `read = ["./src/b"] to the server's grants`)
	r.fails(tool, chore("write", "docs/a"), `write = ["./docs"] to the server's grants`)
	for _, path := range []string{"docs/secret", ".env", dir + "/a", dir + "/shut/b"} {
		r.fails(tool, chore("read", path))
	}
	r.fails(tool, chore("write", "new"))
	r.fails(tool, chore("write", "config"))
	same(t, r.File("out/new")+r.File("docs/a"), "by the serverdoc")
	hosttest.Contains(t, r.notices(), "./missing, which does not exist")
}

func TestWhatAServerCannotWriteIsNotPutDownToIt(t *testing.T) {
	t.Parallel()
	for _, grants := range []string{"[]", "['out/**']"} {
		web := newSite(t)
		var r *rig
		// The person saves a file while the call is under way.
		r = newRigWith(t, hosttest.Setup{Recipe: permissions() + entry("s", worker(t, "-"), "grants.write = "+grants), Files: map[string]string{"a": "old"}},
			func(context.Context, host.ApprovalRequest) (event.Approval, error) {
				return event.Approval{Outcome: event.AllowedOnce}, os.WriteFile(r.Workspace+"/a", []byte("the person's"), 0o644)
			})
		same(t, r.works(tool, chore("GET", web.url)), "a page")
		check(t, r.turn(t.Context()))
		same(t, len(hosttest.All[event.WorkspaceChange](r.World, r.session)), 0)
	}
}

func TestAServerFollowsThePreset(t *testing.T) {
	t.Parallel()
	dir := elsewhere(t, map[string]string{"a": "far"})
	w := newWitness(t)
	r := newRigWith(t, hosttest.Setup{Recipe: allowAll + "preset = 'danger-full-access'\n" + entry("s", worker(t, "-")) + entry("w", w.command("server")) +
		entry("granted", worker(t, "-"), "grants.write = []") + entry("free", worker(t, "-"), "confine = false")},
		func(context.Context, host.ApprovalRequest) (event.Approval, error) {
			return event.Approval{Outcome: event.AllowedOnce}, nil
		})
	r.works(tool, chore("read", dir+"/a"))
	r.fails("mcp__granted__work", chore("write", "a"))
	free := r.works("mcp__free__pid", "{}")

	check(t, r.session.SetPreset(t.Context(), "workspace-write"))
	w.await("gone") // with no call
	r.fails(tool, chore("read", dir+"/a"))
	r.works(tool, chore("write", "a"))

	check(t, r.session.SetPlanning(t.Context(), true))
	r.fails(tool, chore("write", "b"), "in plan mode")
	check(t, r.session.SetPlanning(t.Context(), false))
	r.works(tool, chore("write", "b"))

	r.works("mcp__free__work", chore("read", dir+"/a"))
	same(t, r.works("mcp__free__pid", "{}"), free)
	hosttest.Lacks(t, r.notices(), "did not start")
}

func TestWithNoSandboxAServerNeedsLeave(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	servers := entry("s", worker(t, "-")) + entry("granted", worker(t, "-"), "grants.write = []") + entry("free", worker(t, "-"), "confine = false")
	r := newRigWith(t, hosttest.Setup{Recipe: permissions() + servers})
	same(t, strings.Join(r.offered(), " "), "free__env free__pid free__work")
	hosttest.Contains(t, r.notices(), "bwrap is not on PATH", "add confine = false to its [[mcp]]")
	added := host.MCPServer{Name: "added", Command: worker(t, "-")}
	refused(t, r.session.AddMCPServer(t.Context(), added), "MCPServer.Unconfined")
	added.Unconfined = true
	check(t, r.session.AddMCPServer(t.Context(), added))

	r = newRigWith(t, hosttest.Setup{Recipe: permissions() + "[shell]\nconfine = 'external'\n" + servers})
	same(t, strings.Join(r.offered(), " "), "s__env s__pid s__work free__env free__pid free__work")
	hosttest.Contains(t, r.notices(), "replace the grants")
}

func TestAConnectionIsNestedInItsCall(t *testing.T) {
	t.Parallel()
	allowed, refused := newSite(t), newSite(t)
	var asked atomic.Int32
	r := newRigWith(t, hosttest.Setup{Recipe: permissions() + entry("s", worker(t, "-"))}, func(_ context.Context, q host.ApprovalRequest) (event.Approval, error) {
		asked.Add(1)
		same(t, q.Caller+", "+q.Command, "mcp:s, the MCP server s")
		if strings.Contains(string(q.Args), allowed.host) {
			return event.Approval{Outcome: event.AllowedOnce}, nil
		}
		return event.Approval{Outcome: event.Rejected}, nil
	})
	r.works(tool, chore("GET", allowed.url), "a page")
	calls := hosttest.All[event.ToolCall](r.World, r.session)
	same(t, calls[1].Parent, calls[0].ID)
	r.works(tool, chore("GET", allowed.url), "a page")
	r.fails(tool, chore("GET", refused.url), "the user refused GET "+refused.url)
	same(t, refused.hits.Load(), 0)
	same(t, asked.Load(), 2)
}

func TestAQuestionStopsTheCallsClock(t *testing.T) {
	t.Parallel()
	web := newSite(t)
	var r *rig
	// The answer takes as long as another server's call needs to pass a longer timeout.
	r = newRigWith(t, hosttest.Setup{Recipe: permissions() + entry("s", worker(t, "-"), "timeout = '1s'") + entry("slow", worker(t, "-"), "timeout = '1500ms'")},
		func(context.Context, host.ApprovalRequest) (event.Approval, error) {
			result, err := r.session.CallTool(t.Context(), host.Call{Tool: "mcp__slow__work", Args: []byte(chore("ignore", ""))})
			hosttest.Contains(t, result.Content, "(timeout)")
			return event.Approval{Outcome: event.AllowedOnce}, err
		})
	r.works(tool, chore("GET", web.url), "a page")
}

func TestAServerIsHeldToTheLimits(t *testing.T) {
	t.Parallel()
	script := `for i in 1 2 3 4 5 6 7 8 9 10 11 12; do sleep 600 & done; wait`
	r := newRigWith(t, hosttest.Setup{Recipe: "[shell]\nlimits.processes = 8\n" + entry("s", []string{"sh", "-c", script})})
	same(t, len(r.offered()), 0)
	hosttest.Contains(t, r.notices(), "processes", "limits")
}

func TestGrantsNarrowHosts(t *testing.T) {
	t.Parallel()
	whole, part, ruled, granted := newSite(t), newSite(t), newSite(t), newSite(t)
	r := newRigWith(t, hosttest.Setup{Recipe: permissions("http("+whole.host+")", "http("+part.host+")", "http("+ruled.host+")") +
		entry("s", worker(t, "-"), fmt.Sprintf("grants.http = [%q, %q, %q]", whole.host, "GET "+part.host+"/docs/**", granted.host))})
	r.works(tool, chore("POST", whole.url))
	r.works(tool, chore("GET", part.url+"/docs/a"))
	for _, request := range []string{chore("POST", part.url+"/docs/a"), chore("GET", part.url+"/admin"), chore("GET", ruled.url)} {
		r.fails(tool, request, "grants do not cover")
	}
	r.fails(tool, chore("GET", granted.url), `allow = ["http(`+granted.host+`)"]`)
	same(t, part.hits.Load()+ruled.hits.Load()+granted.hits.Load(), 1)
}

func TestATurnIsAskedAboutTheHostsOfAStart(t *testing.T) {
	t.Parallel()
	web := newSite(t)
	var r *rig
	r = newRigWith(t, hosttest.Setup{Recipe: permissions() + entry("s", worker(t, "GET "+web.url))}, func(ctx context.Context, q host.ApprovalRequest) (event.Approval, error) {
		return event.Approval{Outcome: event.AllowedOnce}, r.session.Allow(ctx, q.Rules[0], false)
	})
	// This waits for the first start, and asks nobody.
	refused(t, r.session.Allow(t.Context(), "raed", false), "raed")
	same(t, web.hits.Load(), 0)
	same(t, slices.Contains(r.offered(), "s__work"), true)
	same(t, r.notices(), "")
}

func TestAStartThatLackedSomethingIsTriedUnderNewRules(t *testing.T) {
	t.Parallel()
	web, dir := newSite(t), elsewhere(t, map[string]string{"settings": ""})
	var asked atomic.Int32
	r := newRigWith(t, hosttest.Setup{Recipe: permissions() + entry("s", worker(t, "GET "+web.url)) + entry("f", worker(t, "read "+dir+"/settings"))},
		func(context.Context, host.ApprovalRequest) (event.Approval, error) {
			asked.Add(1)
			return event.Approval{Outcome: event.Rejected}, nil
		})
	same(t, len(r.offered())+len(r.offered()), 0)
	same(t, asked.Load(), 1)
	hosttest.Contains(t, r.notices(), "the user refused GET "+web.url, "once the rules have changed", `allow = ["read(`+dir+`/settings)"]`)
	for _, rule := range []string{"http(" + web.host + ")", "read(" + dir + "/settings)"} {
		check(t, r.session.Allow(t.Context(), rule, false))
	}
	same(t, len(r.offered()), 6)
}

func TestAListingConfinesItsServers(t *testing.T) {
	t.Parallel()
	// It starts only if it cannot see the secret.
	script := `! grep -q a-real-secret .env && grep -q TOKEN .env && exec "$@"`
	w := hosttest.New(t, hosttest.Setup{
		Recipe: entry("s", append([]string{"sh", "-c", script, "sh"}, worker(t, "-")...)), Files: map[string]string{".env": "TOKEN=a-real-secret\n"},
	})
	tools, warnings, err := w.Tools(t.Context(), host.SessionOptions{Workspace: w.Workspace})
	check(t, err)
	same(t, len(warnings), 0)
	same(t, slices.ContainsFunc(tools, func(info host.ToolInfo) bool { return info.Name == tool }), true)
}

func TestServerFilesystemIsHeldToTheRules(t *testing.T) {
	t.Parallel()
	dir := elsewhere(t, map[string]string{"a.md": "far"})
	r := newRigWith(t, hosttest.Setup{
		Recipe: permissions() + "deny = ['read(private/**)']\n" + entry("fs", []string{testenv.Need(t, "mcp-server-filesystem"), ".", dir}),
		Files:  map[string]string{"private/key": "the-key", ".env": "TOKEN=a-real-secret\n"},
	})
	hosttest.Lacks(t, r.works("mcp__fs__read_text_file", `{"path":".env"}`, "TOKEN="), "a-real-secret")
	r.fails("mcp__fs__read_text_file", `{"path":"private/key"}`)
	r.works("mcp__fs__read_text_file", `{"path":"`+dir+`/a.md"}`, "far")
	r.fails("mcp__fs__write_file", `{"path":"`+dir+`/b.md","content":"x"}`, `allow = ["write(`+dir+`)"]`)
	check(t, r.session.Allow(t.Context(), "write("+dir+")", false))
	r.works("mcp__fs__write_file", `{"path":"`+dir+`/b.md","content":"x"}`)
}
