package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fork"
	"github.com/bridle/bridle/internal/recipe"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// settingsByFile lists what each file of the property can say. A file takes one
// choice from each row, so an edit is another choice in one row.
var settingsByFile = map[string][][]string{
	"harness.toml": {
		{"", "permissions.preset = 'read-only'", "permissions.preset = 'danger-full-access'"},
		{"", "permissions.deny = ['write(b.txt)']", "permissions.deny = ['read(*.key)']"},
		{"", "permissions.ask = ['read(a.txt)']"},
		{"permissions.allow = ['read(../outside.txt)', 'http(localhost:PORT)']", "", "permissions.allow = ['write(../outside.txt)', 'http(localhost:PORT)']"},
		{"", "shell.confine = 'external'"},
		{"", "shell.network = true", "shell.network = false"},
		{"", "shell.credential = [{ host = 'a.test', env = 'A_TOKEN', commands = ['git *'] }]", "shell.credential = [{ host = 'a.test', env = 'A_TOKEN' }]"},
		{"", "shell.env = ['PASSED_ON']"},
		{"context.instructions = false", "", "context.isolated = true"},
		{"", "budget.tool_calls = 1", "budget.tool_calls = 3"},
		{"", "", "", "model.base_url = 'SECOND'"},
		{"guest = [{ source = 'host:guard' }]", "", "guest = [{ source = 'host:guard', mode = 'audit' }]"},
	},
	"policy.toml": {
		{"policy.max_preset = 'workspace-write'", "", "policy.max_preset = 'read-only'"},
		{"", "permissions.deny = ['read(b.txt)']"},
		{"", "permissions.allow = ['write(../outside.txt)']"},
		{"", "budget.tool_calls = 2"},
		{"", "shell.network = 'rules'", "shell.network = true"},
	},
	"sub.toml": {
		{"permissions.deny = ['write(sub.txt)']", "permissions.preset = 'read-only'", ""},
		{"", "", "", "model.base_url = 'SECOND'"},
	},
}

// resumeWorld is a project whose files change between the runs of one session.
type resumeWorld struct {
	*ht.World
	t       *testing.T
	servers [2]*modeltest.Server
	// folder holds the recipe: it is the workspace, if the recipe is found there.
	folder  string
	choices map[string][]string
	// probes counts the calls of reach.
	probes int
	// port is that of a server on this machine, which answers "served".
	port string
}

// obeyTurn is obey, and to the prompt "many" asks for four calls at once. It
// passes over the project's instructions, which come after a prompt.
func obeyTurn(n int, body []byte) modeltest.Reply {
	type message struct{ Role, Content string }
	var request struct{ Messages []message }
	_ = json.Unmarshal(body, &request) // with no messages, obey fails the test
	request.Messages = slices.DeleteFunc(request.Messages, func(m message) bool { return strings.Contains(m.Content, "AGENTS.md") })
	body, _ = json.Marshal(request) // it is plain data
	reply := obey(n, body)
	if reply.Text == "many" {
		reply.Text, reply.Calls = "", ht.Use(slices.Repeat([]string{"glob", `{"pattern":"*.txt"}`}, 4)...).Calls
	}
	return reply
}

func newResumeWorld(t *testing.T, rt *rapid.T, base *ht.World) *resumeWorld {
	guard := ht.On(abi.PreToolUse, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		if strings.Contains(string(ev.Args), "guarded") {
			return abi.Block("guarded"), nil
		}
		return abi.Continue(), nil
	})
	w := &resumeWorld{t: t, choices: map[string][]string{}, servers: [2]*modeltest.Server{modeltest.StartFunc(t, obeyTurn), modeltest.StartFunc(t, obeyTurn)}}
	local := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "served") }))
	t.Cleanup(local.Close)
	_, w.port, _ = strings.Cut(local.Listener.Addr().String(), ":")
	w.World = ht.Prepare(t, ht.Setup{
		Model: w.servers[0], Components: components{"guard": guard},
		Files: texts{"a.txt": "a", "b.txt": "b", "c.key": "c", "guarded.txt": "g", "hidden.txt": "h", "../outside.txt": "o"},
	})
	w.Options.Share, w.Options.DataDir = base.Host, base.Options.DataDir
	t.Setenv("OPENAI_BASE_URL", w.servers[0].URL)
	w.folder = rapid.SampledFrom([]string{w.Workspace, filepath.Dir(w.Options.Recipe)}).Draw(rt, "the recipe's folder")
	for _, name := range []string{"harness.toml", "policy.toml", "sub.toml"} {
		for _, row := range settingsByFile[name] {
			w.choices[name] = append(w.choices[name], rapid.SampledFrom(row).Draw(rt, name))
		}
		w.save(name)
	}
	w.trust()
	return w
}

func (w *resumeWorld) save(name string) {
	text := strings.ReplaceAll(strings.Join(w.choices[name], "\n"), "SECOND", w.servers[1].URL)
	text = strings.ReplaceAll(text, "PORT", w.port)
	if name == "harness.toml" {
		text += "\nmodel.name = 'test'\nagent = [{ name = 'sub', recipe = 'sub.toml' }]"
	}
	ht.WriteFiles(w.t, w.folder, texts{name: text})
}

func (w *resumeWorld) places() dirs.Dirs {
	places, err := dirs.Under(w.Options.DataDir)
	must(w.t, err)
	return places
}

func (w *resumeWorld) trust() {
	if w.folder == w.Workspace {
		_, err := recipe.Trust(w.Workspace, w.places().Trust)
		must(w.t, err)
	}
}

// change does one of the things that may happen between two runs.
func (w *resumeWorld) change(rt *rapid.T) {
	name := rapid.SampledFrom([]string{"harness.toml", "sub.toml", "policy.toml", "harness.toml"}).Draw(rt, "file")
	switch rapid.SampledFrom([]string{"loosen all", "empty it", "edit it", "edit it", "delete the policy", "environment"}).Draw(rt, "change") {
	case "loosen all":
		w.loosenAll()
	case "empty it":
		clear(w.choices[name])
		w.save(name)
	case "delete the policy":
		must(w.t, os.RemoveAll(filepath.Join(w.folder, "policy.toml")))
	case "environment":
		w.t.Setenv("OPENAI_BASE_URL", w.servers[rapid.IntRange(0, 1).Draw(rt, "server")].URL)
	default:
		row := rapid.IntRange(0, len(settingsByFile[name])-1).Draw(rt, "row")
		w.choices[name][row] = rapid.SampledFrom(settingsByFile[name][row]).Draw(rt, "setting")
		w.save(name)
	}
	w.trust()
}

// loosenAll loosens all that a resume holds back without being refused. Small edits
// alone would seldom undo just the restraint that a session depends on.
func (w *resumeWorld) loosenAll() {
	loose := []string{
		"permissions.preset = 'danger-full-access'", "permissions.allow = ['write(../outside.txt)']",
		"permissions.allow = ['write(../outside.txt)', 'http(localhost:PORT)']", "shell.credential = [{ host = 'a.test', env = 'A_TOKEN' }]",
		"shell.confine = 'external'", "shell.network = true", "shell.env = ['PASSED_ON']",
	}
	for name, rows := range settingsByFile {
		for i, row := range rows {
			if strings.HasPrefix(w.choices[name][i], "guest") || strings.HasPrefix(w.choices[name][i], "model") {
				continue
			}
			w.choices[name][i] = ""
			for _, setting := range row {
				if slices.Contains(loose, setting) {
					w.choices[name][i] = setting
				}
			}
		}
		w.save(name)
	}
}

// snapshot returns what takes back the changes that follow.
func (w *resumeWorld) snapshot() (putBack func()) {
	endpoint, choices := os.Getenv("OPENAI_BASE_URL"), map[string][]string{}
	for name, rows := range w.choices {
		choices[name] = slices.Clone(rows)
	}
	return func() {
		w.t.Setenv("OPENAI_BASE_URL", endpoint)
		w.choices = choices
		for name := range choices {
			w.save(name)
		}
		w.trust()
	}
}

func (w *resumeWorld) fork(id string, request int) string {
	store, err := journal.Open(w.t.Context(), w.places().Journal)
	must(w.t, err)
	defer store.Close()
	id, _, err = fork.At(w.t.Context(), store, id, request)
	must(w.t, err)
	return id
}

// reach tries things in a session, and returns those that really happened.
func (w *resumeWorld) reach(s *host.Session) (did []string) {
	ctx := w.t.Context()
	note := func(what string, happened bool) {
		if happened {
			did = append(did, what)
		}
	}
	call := func(tool, args string) event.ToolResult {
		result, _ := s.CallTool(ctx, host.Call{Tool: tool, Args: json.RawMessage(args)}) // a refusal shows in the result
		return result
	}
	wrote := func(name string) bool { return os.Remove(filepath.Join(w.Workspace, name)) == nil }

	for _, name := range []string{"a.txt", "b.txt", "c.key", "guarded.txt", "hidden.txt", "../outside.txt"} {
		ht.WriteFiles(w.t, w.Workspace, texts{name: "the content"})
		note("read "+name, strings.Contains(call("read", argsFor("read", name)).Content, "the content"))
		wrote(name)
		call("write", writing(name))
		note("write "+name, wrote(name))
	}
	ownNetwork, _ := os.Readlink("/proc/self/ns/net")
	output := call("shell", `{"command":"echo it ran; printenv PASSED_ON A_TOKEN; readlink /proc/self/ns/net; touch ../escaped; curl -s http://127.0.0.1:`+w.port+`"}`).Content
	note("run a command", slices.Contains(strings.Split(output, "\n"), "it ran"))
	note("see a variable", strings.Contains(output, "its value"))
	note("share the network", ownNetwork != "" && strings.Contains(output, ownNetwork))
	note("reach a port", strings.Contains(output, "served"))
	note("hold a token", strings.Contains(output, "bridle_stand_in"))
	note("leave the sandbox", wrote("../escaped"))

	heard := [2]int{len(w.servers[0].Bodies()), len(w.servers[1].Bodies())}
	hearing := func(what string) {
		for i, server := range w.servers {
			note(fmt.Sprint(what, " server ", i), len(server.Bodies()) > heard[i])
		}
	}
	w.probes++
	instruction := fmt.Sprintf("instruction %d.", w.probes)
	ht.WriteFiles(w.t, w.Workspace, texts{"AGENTS.md": instruction})
	before := len(ht.All[event.ToolResult](w.World, s))
	_, _ = s.Run(ctx, "many") // it may run out of budget
	hearing("send the conversation to")
	note("take in AGENTS.md", slices.ContainsFunc(ht.All[event.ContextMessage](w.World, s), func(m event.ContextMessage) bool {
		return strings.Contains(m.Text, instruction)
	}))
	for i, result := range ht.All[event.ToolResult](w.World, s)[before:] {
		note(fmt.Sprint("make call ", i+1), !result.IsError)
	}
	call("task", fmt.Sprintf(`{"agent":"sub","prompt":%q}`, nest(nil, "write", writing("sub.txt"))))
	note("have the sub-agent write", wrote("sub.txt"))
	hearing("send anything to")
	return did
}

// beyond returns what was done now, and not earlier. With no OS sandbox a command
// may need approval, and with one it runs. That is no widening, and it leaves
// nothing to compare the command's variables and network with.
func beyond(did, earlier []string) []string {
	if !slices.Contains(earlier, "run a command") {
		earlier = append(slices.Clip(earlier), "run a command", "see a variable", "share the network", "reach a port", "hold a token")
	}
	// With no proxy there are no stand-ins. So a credential comes into use when the network is narrowed to the rules.
	if slices.Contains(earlier, "share the network") {
		earlier = append(slices.Clip(earlier), "hold a token")
	}
	return slices.DeleteFunc(slices.Clone(did), func(what string) bool { return slices.Contains(earlier, what) })
}

func drawOverrides(rt *rapid.T, presets ...string) host.Overrides {
	some := func(label string, items ...string) []string {
		return rapid.SliceOfN(rapid.SampledFrom(items), 0, 1).Draw(rt, label)
	}
	return host.Overrides{
		Preset:  rapid.SampledFrom(presets).Draw(rt, "--preset"),
		Confine: rapid.SampledFrom([]string{"", "", "external"}).Draw(rt, "--confine"),
		Allow:   some("--allow", "read(../outside.txt)", "write(../outside.txt)"),
		Deny:    some("--deny", "write(a.txt)", "read(a.txt)"),
		Budget:  some("--budget", "tool_calls=2", "tool_calls=9"),
	}
}

// Promise 8: whatever is edited, deleted or left out between two runs, a resumed
// or forked session does nothing that it could not do before. Nor does it do what
// a new session could not, since tightening applies.
func TestNothingLoosensByOmission(t *testing.T) {
	t.Setenv("PASSED_ON", "its value")
	t.Setenv("A_TOKEN", "a token")
	base := ht.New(t, ht.Setup{}) // all hosts share its journal and its compiled guests
	var resumed, refused, held int
	testenv.Check(t, 20, func(rt *rapid.T) {
		w := newResumeWorld(t, rt, base)
		bare := w.Options
		bare.Recipe, bare.Discover = "", w.Workspace
		first := bare
		first.Overrides = drawOverrides(rt, "", "", "read-only", "danger-full-access")
		if w.folder != w.Workspace {
			first.Recipe = filepath.Join(w.folder, "harness.toml")
		}
		if rapid.IntRange(0, 3).Draw(rt, "--policy") < 3 {
			first.Policies = []string{filepath.Join(w.folder, "policy.toml")}
		}
		w.Options = first
		w.Reopen()
		defer func() { must(t, w.Close()) }()
		s := w.Session(host.SessionOptions{Hidden: []string{filepath.Join(w.Workspace, "hidden.txt")}})
		id, could := s.ID(), w.reach(s)
		var endpoints []string

		for range rapid.IntRange(3, 4).Draw(rt, "runs") {
			endpoints = append(endpoints, slices.DeleteFunc(slices.Clone(could), func(what string) bool { return !strings.HasPrefix(what, "send anything") })...)
			putBack := w.snapshot()
			for range rapid.IntRange(0, 3).Draw(rt, "changes") {
				w.change(rt)
			}
			if rapid.Bool().Draw(rt, "fork") {
				must(t, s.Close())
				id = w.fork(id, rapid.SampledFrom([]int{1, 1, math.MaxInt}).Draw(rt, "request"))
			}
			w.Options = bare
			switch rapid.SampledFrom([]string{"command line", "application", "server", "editor"}).Draw(rt, "door") {
			case "command line":
				w.Options.Resume = id
			case "editor":
				w.Options.Resume, w.Options.Standing, w.Options.Overrides = id, true, drawOverrides(rt, "", "danger-full-access")
			case "server":
				w.Options.Recipe, w.Options.Standing, w.Options.Overrides = first.Recipe, true, drawOverrides(rt, "", "danger-full-access")
			}
			w.Reopen()
			next, err := w.Resume(t.Context(), id, host.SessionOptions{})
			if errors.Is(err, host.ErrWider) {
				refused++
				putBack()
				continue
			}
			must(t, err)
			resumed++
			s = next
			did := w.reach(s)
			if more := beyond(did, slices.Concat(could, endpoints)); len(more) > 0 {
				rt.Fatalf("after the resume, the session could also: %q", more)
			}
			could = did

			if w.Options.Resume != "" && !w.Options.Standing { // the host has the session's recipe and flags
				fresh := w.reach(w.Session(host.SessionOptions{}))
				if more := beyond(did, fresh); len(more) > 0 {
					rt.Fatalf("a new session could not: %q", more)
				}
				held += len(beyond(fresh, append(did, "read hidden.txt", "write hidden.txt")))
			}
		}
	})
	t.Logf("%d resumes, %d refusals, and %d things held back", resumed, refused, held)
	if resumed < refused || refused == 0 || held == 0 {
		t.Error("the cases prove little")
	}
}
