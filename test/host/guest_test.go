package host_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// probe is a guest whose tool makes any request of the host.
const probe = `
const tools = { probe: { run(args) {
	try { return JSON.stringify(bridle.call(args.op, args)) ?? "null" } catch (e) { return "error: " + e.message }
} } }`

// probing opens a host with the probe, under the given rules and guest's keys.
func probing(t *testing.T, rules, keys string) (*ht.World, func(request string) string) {
	w := ht.New(t, ht.Setup{
		Recipe: "[permissions]\n" + rules + "\n[[guest]]\nsource = 'probe.js'\n" + keys,
		Beside: texts{"probe.js": probe},
		Files:  texts{"docs/a.md": "\ufeffline\r\n", "docs/secret.md": "hidden", "docs/sub/b.md": "b", "main.go": "package main"},
	})
	s := w.Session(host.SessionOptions{})
	return w, func(request string) string { return callTool(t, s, "probe", request).Content }
}

func TestEveryOpButLogNeedsAGrant(t *testing.T) {
	t.Setenv("PROBE_VAR", "value")
	_, ask := probing(t, "allow = ['read', 'http']", "")
	equal(t, "log", ask(`{"op":"log","text":"hi"}`), "null")
	for request, grant := range map[string]string{
		`{"op":"state.get","key":"k"}`:                     "state = true",
		`{"op":"state.put","key":"k","value":1}`:           "state = true",
		`{"op":"clock"}`:                                   "clock = true",
		`{"op":"env","name":"PROBE_VAR"}`:                  "env = [",
		`{"op":"read","path":"main.go"}`:                   "read grant",
		`{"op":"list","path":"docs"}`:                      "read grant",
		`{"op":"tool","name":"read","args":{"path":"go"}}`: "tools = [",
		`{"op":"exec"}`:                                    "unknown op",
	} {
		ht.Contains(t, ask(request), "error: ", grant)
	}
}

func TestAGrantLiftsNoRule(t *testing.T) {
	t.Setenv("PROBE_VAR", "value")
	w, ask := probing(t, "deny = ['read(secret.md)', 'write(docs)']",
		`grants = { state = true, clock = true, env = ["PROBE_VAR"], read = ["docs/**"], tools = ["write", "gr*"] }`)
	must(t, os.Symlink("../main.go", filepath.Join(w.Workspace, "docs", "link")))
	for _, c := range [][2]string{
		{`{"op":"env","name":"PROBE_VAR"}`, `"value"`},
		{`{"op":"env","name":"PATH"}`, "error: "},
		{`{"op":"clock"}`, "unix_ms"},
		{`{"op":"read","path":"docs/a.md"}`, `"line\n"`},
		{`{"op":"read","path":"docs/none.md"}`, "does not exist"},
		{`{"op":"read","path":"docs/secret.md"}`, "denied by rule read(secret.md)"},
		{`{"op":"read","path":"docs/../main.go"}`, "does not cover main.go"},
		{`{"op":"read","path":"docs/link"}`, "does not cover main.go"},
		{`{"op":"list","path":"docs"}`, `[{"name":"a.md"},{"name":"link"},{"name":"sub","dir":true}]`},
		{`{"op":"tool","name":"write","args":{"path":"new","content":"made"}}`, "content"},
		{`{"op":"tool","name":"write","args":{"path":"docs/a.md","content":""}}`, "denied by rule write(docs)"},
		{`{"op":"tool","name":"grep","args":{"pattern":"package"}}`, "main.go"},
		{`{"op":"state.put","key":"k","value":{"n":1}}`, "null"},
		{`{"op":"state.put","key":"big","value":"` + strings.Repeat("x", 70_000) + `"}`, "limited to 64 KiB"},
		{`{"op":"state.get","key":"k"}`, `{"n":1}`},
	} {
		ht.Contains(t, ask(c[0]), c[1])
	}
	equal(t, "the nested write", w.File("new"), "made")

	other := w.Session(host.SessionOptions{})
	equal(t, "another session's state", callTool(t, other, "probe", `{"op":"state.get","key":"k"}`).Content, "null")
}

func TestAHooksStateKeepsOnlyItsLastPassAndSurvivesResume(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[[guest]]\nsource = 'count.js'\ngrants = { state = true, tools = ['*'], read = ['*'] }" + ht.Guest("mover", mayRewrite),
		Beside: texts{"count.js": `function pre_tool_use(call) {
			const seen = (bridle.call("state.get", {key: "seen"}) ?? "") + call.args.path
			bridle.call("state.put", {key: "seen", value: seen})
			try { bridle.call("tool", {name: "glob", args: {pattern: "*"}}) } catch (e) { console.log(seen, e.message) }
			console.log(bridle.call("read", {path: "note"}))
		}`},
		Files:      texts{"note": "a hook can read"},
		Components: components{"mover": ht.On(abi.PreToolUse, redirect("b"))},
	})
	var log string
	opts := host.SessionOptions{OnLog: func(_, text string) { log += text + "\n" }}
	s := w.Session(opts)
	callTool(t, s, "write", writing("a"))
	w.Reopen()
	s, err := w.Resume(t.Context(), s.ID(), opts)
	must(t, err)
	callTool(t, s, "write", writing("a"))

	states := ht.All[event.GuestState](w, s)
	equal(t, "the states", fmt.Sprintf("%d %s", len(states), states[len(states)-1].Value), `2 "bb"`)
	ht.Contains(t, log, "a hook makes no tool or HTTP calls", "a hook can read")
	equal(t, "the calls that reached the gate", len(ht.All[event.ToolCall](w, s)), 2)
}

func TestGuestHTTP(t *testing.T) {
	var strayed atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		strayed.Add(1)
		fmt.Fprint(w, "elsewhere got <", r.Header.Get("Authorization"), r.Header.Get("X-Mine"), ">")
	}))
	defer elsewhere.Close()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch to := r.URL.Query().Get("to"); {
		case to != "":
			http.Redirect(w, r, to, http.StatusFound)
		case r.URL.Path == "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case r.URL.Path == "/huge":
			fmt.Fprint(w, strings.Repeat("x", 3<<20))
		default:
			w.Header().Set("X-Echo", r.Header.Get("Authorization"))
			fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer t0ps3cret", " ", r.Header.Get("Authorization"))
		}
	}))
	defer api.Close()
	apiHost, elsewhereHost := api.Listener.Addr().String(), elsewhere.Listener.Addr().String()
	get := func(url string) string {
		request, _ := json.Marshal(abi.Request{Op: abi.OpHTTP, URL: url, Headers: texts{"X-Mine": "mine"}})
		return string(request)
	}
	t.Setenv("API_TOKEN", "t0ps3cret")
	keys := fmt.Sprintf("grants = { http = ['127.0.0.1'], env = ['API_TOKEN'] }\nlimits = { memory = '256MiB', output = '8MiB', time = '20s' }\n"+
		"[[guest.credential]]\nhost = %q\nenv = 'API_TOKEN'", apiHost)

	t.Run("each redirect passes the gate", func(t *testing.T) {
		_, ask := probing(t, fmt.Sprintf("allow = ['http(%s)']\ndeny = ['http(127.0.0.1/admin/**)']", apiHost), keys)
		ht.Contains(t, ask(get(api.URL+"/?to=/page")), `"status":200`, `"url":"`+api.URL+`/page"`)
		ht.Contains(t, ask(get(api.URL+"/?to=/admin/users")), "denied by rule")
		ht.Contains(t, ask(get(api.URL+"/?to="+elsewhere.URL)), "nobody is there")
		ht.Contains(t, ask(get(api.URL+"/?to=file:///notes")), "must start with http")
		ht.Contains(t, ask(get(api.URL+"/loop")), "redirects")
		ht.Contains(t, ask(get(api.URL+"/huge")), `"truncated":true`)
		ht.Contains(t, ask(get(strings.Replace(api.URL, "127.0.0.1", "localhost", 1))), "http grant does not cover")
		equal(t, "the requests that strayed", strayed.Load(), 0)
	})
	t.Run("a private address needs a rule that names it", func(t *testing.T) {
		for _, rules := range []string{"preset = 'danger-full-access'", "allow = ['http(*)']", "allow = ['http']"} {
			_, ask := probing(t, rules, keys)
			ht.Contains(t, ask(get(elsewhere.URL)), "private address")
		}
		equal(t, "the requests that strayed", strayed.Load(), 0)
	})
	t.Run("the guest never sees a credential", func(t *testing.T) {
		w, ask := probing(t, fmt.Sprintf("allow = ['http(%s)', 'http(%s)']", apiHost, elsewhereHost), keys)
		seen := ask(get(api.URL)) + ask(get(api.URL+"/?to="+elsewhere.URL)) + ask(`{"op":"env","name":"API_TOKEN"}`)
		ht.Contains(t, seen, "true Bearer [credential]", "elsewhere got <>", "only the host sees")
		must(t, w.Close())
		stored, err := os.ReadFile(filepath.Join(w.Options.DataDir, "journal", "journal.db"))
		must(t, err)
		ht.Lacks(t, seen+string(stored), "t0ps3cret")
	})
}

func TestFirstPartyGuestsTakePart(t *testing.T) {
	key := "ghp_" + strings.Repeat("aB3dE6", 6)
	w := ht.New(t, ht.Setup{
		Instructions: true,
		Recipe:       "[budget]\ntool_calls = 3\n[[guest]]\nsource = 'builtin:secrets'\n" + mayRewrite + "\n[[guest]]\nsource = 'builtin:todo'\ngrants = { state = true }",
		Files:        texts{"AGENTS.md": "Use tabs. " + key, "config": "token: " + key},
		Replies: replies{
			ht.Use("read", `{"path":"config"}`, "todo", `{"items":[{"text":"first thing","status":"pending"}]}`),
			ht.Say("ok"),
		},
	})
	s := w.Run("my key is " + key)
	ht.Contains(t, w.Sent(), "Use tabs.", "token: ", "my key is ")
	ht.Lacks(t, w.Sent()+w.Journal(s), key)
	ht.Contains(t, string(ht.All[event.GuestState](w, s)[0].Value), "first thing")
	equal(t, "writing a key", callTool(t, s, "write", `{"path":"a","content":"`+key+`"}`).Status, event.Ran)
}
