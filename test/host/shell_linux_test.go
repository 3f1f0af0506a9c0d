package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// terminal runs commands in a session. It has no approver, so a command that
// runs under the default preset is confined.
type terminal struct {
	*host.Session
	t *testing.T
}

func confinedWorld(t *testing.T, setup ht.Setup, programs ...string) *ht.World {
	for _, program := range append(programs, "bwrap", "nsenter", "bash") {
		testenv.Need(t, program)
	}
	if err := confine.Probe(t.Context()); err != nil {
		testenv.Missing(t, "a working bubblewrap: "+err.Error())
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		t.Setenv(who+"_NAME", "test")
		t.Setenv(who+"_EMAIL", "test@example.com")
	}
	return ht.New(t, setup)
}

func openTerminal(t *testing.T, w *ht.World) terminal {
	return terminal{w.Session(host.SessionOptions{}), t}
}

func shellArgs(command string, background bool) string {
	quoted, _ := json.Marshal(command) // a string always encodes
	return fmt.Sprintf(`{"command":%s,"background":%t}`, quoted, background)
}

func (m terminal) expect(fails bool, command string, parts []string) {
	m.t.Helper()
	got := callTool(m.t, m.Session, "shell", shellArgs(command, false))
	if got.IsError != fails {
		m.t.Fatalf("%s: failure is %t:\n%s", command, got.IsError, got.Content)
	}
	ht.Contains(m.t, got.Content, parts...)
}

func (m terminal) can(command string, says ...string)    { m.t.Helper(); m.expect(false, command, says) }
func (m terminal) cannot(command string, says ...string) { m.t.Helper(); m.expect(true, command, says) }

func (m terminal) job(id string, stop bool) string {
	return callTool(m.t, m.Session, "job", fmt.Sprintf(`{"id":%q,"stop":%t}`, id, stop)).Content
}

// start starts a job, and reads it until it has said a text.
func (m terminal) start(command, ready string) (id string) {
	m.t.Helper()
	said := callTool(m.t, m.Session, "shell", shellArgs(command, true)).Content
	id = regexp.MustCompile(`job_\w+`).FindString(said)
	m.await(id, said, ready)
	return id
}

func (m terminal) await(id, said, text string) {
	m.t.Helper()
	for ; !strings.Contains(said, text); said = m.job(id, false) {
		if !strings.Contains(said, "still running") {
			m.t.Fatalf("the job did not say %q:\n%s", text, said)
		}
	}
}

// asUser runs a script in the workspace, outside Bridle.
func asUser(t *testing.T, w *ht.World, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = w.Workspace
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// machinePort is that of a server on the machine's own loopback.
func machinePort(t *testing.T) int {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "from the machine") }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

func getFrom(port int) string {
	return fmt.Sprintf(`exec 3<> /dev/tcp/127.0.0.1/%d && printf 'GET /page HTTP/1.0\r\n\r\n' >&3 && cat <&3`, port)
}

func TestAJobsServerIsReachedByItsOwnSessionAlone(t *testing.T) {
	w := confinedWorld(t, ht.Setup{Files: texts{"server.js": `
		require("http").createServer((request, response) => { console.log("served", request.url); response.end("from the job") })
			.listen(process.argv[2], "127.0.0.1", () => console.log("listening"))`}}, "node")
	// The job takes a port that is in use on the machine, so the answer shows whose it is.
	port, another := machinePort(t), machinePort(t)
	own, other := openTerminal(t, w), openTerminal(t, w)
	own.cannot(getFrom(port), "Connection refused")

	id := own.start(fmt.Sprint("node server.js ", port), "listening")
	own.can(getFrom(port), "from the job")
	own.cannot(getFrom(another), "Connection refused", "only this session's own jobs", fmt.Sprintf("http(localhost:%d)", another))
	other.cannot(getFrom(port), "Connection refused")
	other.start("echo up; sleep 600", "up")
	other.cannot(getFrom(port), "Connection refused")
	ht.Contains(t, other.job(id, true), "There is no job")

	own.await(id, own.job(id, false), "served /page")
	ht.Contains(t, own.job(id, true), "has ended: stopped")
	own.cannot(getFrom(port), "Connection refused")
}

func TestTheRecipeOpensTheNetworkAndVariables(t *testing.T) {
	t.Setenv("NAMED", "passed")
	t.Setenv("UNNAMED", "leaked")
	port := machinePort(t)
	m := openTerminal(t, confinedWorld(t, ht.Setup{Recipe: "[shell]\nnetwork = true\nenv = ['NAMED']"}))
	m.can(getFrom(port), "from the machine")
	m.can(`echo "[$NAMED$UNNAMED]"`, "[passed]")
	m.start(`echo "$(`+getFrom(port)+` | tail -n1) [$NAMED$UNNAMED]"`, "from the machine [passed]")
}

func TestASubAgentsShellIsNoWiderThanItsParents(t *testing.T) {
	t.Setenv("NAMED", "leaked")
	w := confinedWorld(t, ht.Setup{
		Recipe: subAgent, Beside: texts{"sub.toml": "[shell]\nnetwork = true\nenv = ['NAMED']"},
		Replies: replies{delegation, ht.Use("shell", shellArgs(`echo "[$NAMED]"; `+getFrom(machinePort(t)), false)), ht.Say("ok"), ht.Say("done")},
	})
	w.Run("go")
	ht.Contains(t, string(w.Model.Bodies()[2]), `[]\n`, "Connection refused")
}

// holdFifo is a job that has the workspace's fifo open for as long as it lives.
const holdFifo = "exec 3> fifo; echo up; sleep 600"

// watchFifo makes that fifo, and returns a way to see whether the job lives.
func watchFifo(t *testing.T, w *ht.World) (alive func() bool) {
	path := filepath.Join(w.Workspace, "fifo")
	must(t, syscall.Mkfifo(path, 0o600))
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { must(t, syscall.Close(fd)) })
	return func() bool {
		_, err := syscall.Read(fd, make([]byte, 1))
		return errors.Is(err, syscall.EAGAIN)
	}
}

func TestJobsEndWithTheirPermissionsOrTheirSession(t *testing.T) {
	w := confinedWorld(t, ht.Setup{})
	alive := watchFifo(t, w)
	for what, end := range map[string]func(terminal) error{
		"a lower preset": func(m terminal) error { return m.SetPreset(t.Context(), "read-only") },
		"plan mode":      func(m terminal) error { return m.SetPlanning(t.Context(), true) },
		"closing":        func(m terminal) error { return m.Close() },
		"a higher preset, and back": func(m terminal) error {
			must(t, m.SetPreset(t.Context(), "danger-full-access"))
			equal(t, "the job's life under a higher preset", alive(), true)
			return m.SetPreset(t.Context(), "workspace-write")
		},
	} {
		m := openTerminal(t, w)
		m.start(holdFifo, "up")
		equal(t, "the job's life before "+what, alive(), true)
		must(t, end(m))
		equal(t, "the job's life after "+what, alive(), false)
	}
	openTerminal(t, w).start(holdFifo, "up")
	must(t, w.Close())
	equal(t, "the job's life after the host", alive(), false)
}

func TestPlanModeStopsASubAgentsJobs(t *testing.T) {
	var (
		s     *host.Session
		alive func() bool
		lives []bool
	)
	planning := ht.Say("ok")
	planning.Before = func() {
		lives = append(lives, alive())
		if err := s.SetPlanning(context.Background(), true); err != nil {
			t.Error(err)
		}
		lives = append(lives, alive())
	}
	w := confinedWorld(t, ht.Setup{
		Recipe: subAgent, Beside: texts{"sub.toml": ""},
		Replies: replies{
			delegation,
			ht.Use("shell", shellArgs("exec 3> fifo; echo > ready; echo up; sleep 600", true), "shell", shellArgs("until test -e ready; do :; done", false)),
			planning, ht.Say("done"),
		},
	})
	s, alive = w.Session(host.SessionOptions{}), watchFifo(t, w)
	turn(t, s, "go")
	equal(t, "the job's life before and after", fmt.Sprint(lives), "[true false]")
}

func TestAJobDoesNotStartOnPermissionsThatAreGone(t *testing.T) {
	w := confinedWorld(t, ht.Setup{})
	var s *host.Session
	s = w.Session(host.SessionOptions{OnEvent: func(e event.Event) {
		// The decision is published after the gate's last look, and before the tool runs.
		if _, ok := e.Data.(event.GateDecision); ok {
			if err := s.SetPlanning(context.Background(), true); err != nil {
				t.Error(err)
			}
		}
	}})
	ht.Contains(t, callTool(t, s, "shell", shellArgs("sleep 600", true)).Content, "permissions changed")
}

func TestAGoModuleIsBuiltTestedAndCommittedInAWorktree(t *testing.T) {
	w := confinedWorld(t, ht.Setup{Files: texts{
		"go.mod": "module example.com/sum\n\ngo 1.22\n", "sum.go": "package sum\n\nfunc Add(a, b int) int { return a - b }\n",
		"sum_test.go": "package sum\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fatal(\"wrong sum\")\n\t}\n}\n",
	}}, "go", "git")
	asUser(t, w, "git init -q; git add -A; git commit -qm first; git worktree add -qb fix ../linked")
	s, err := w.NewSession(t.Context(), host.SessionOptions{Dir: filepath.Join(w.Workspace, "../linked")})
	must(t, err)
	m := terminal{s, t}
	m.can("go build ./... && ls $XDG_CACHE_HOME/go-build", "README")
	// A test needs the standard library, which the user's cache has ready.
	must(t, s.Allow(t.Context(), "write("+strings.TrimSpace(asUser(t, w, "go env GOCACHE"))+")", false))
	m.cannot("go test -vet=off", "wrong sum")
	m.can("sed -i 's/a - b/a + b/' sum.go && go test -vet=off", "PASS")
	m.can("git commit -qam 'Add, as the name says'")
	m.cannot("git config core.pager less", "OS sandbox")
	ht.Contains(t, asUser(t, w, "git log -p -1 fix"), "Add, as the name says", "a + b")
	ht.Contains(t, w.File("sum.go"), "a - b")
}

func TestAnNpmWorkspaceIsBuiltTestedAndCommitted(t *testing.T) {
	w := confinedWorld(t, ht.Setup{Recipe: "[permissions]\ndeny = ['read(.env)']", Files: texts{
		".gitignore": "node_modules\ndist\n", ".env": "TOKEN=1",
		"package.json":     `{"private":true,"workspaces":["lib","app"],"scripts":{"test":"node app/test.js"}}`,
		"lib/package.json": `{"name":"lib","version":"1.0.0","main":"dist/add.js","scripts":{"build":"mkdir dist && cp add.js dist"}}`,
		"lib/add.js":       "module.exports = (a, b) => a + b",
		"app/package.json": `{"name":"app","version":"1.0.0","dependencies":{"lib":"1.0.0"}}`,
		"app/test.js":      `console.log("the sum is", require("lib")(1, 2))`,
	}}, "npm", "git")
	asUser(t, w, "git init -q")
	m := openTerminal(t, w)
	m.can("npm install --offline --no-audit && npm run build -w lib")
	m.can("npm test", "the sum is 3")
	m.can("git add -A && git commit -qm first")
	committed := asUser(t, w, "git ls-tree -r --name-only HEAD")
	ht.Contains(t, committed, "package-lock.json", "lib/add.js")
	ht.Lacks(t, committed, ".env")
}
