package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// script returns the arguments that run a function body.
func script(body string, allowed ...string) string {
	args, _ := json.Marshal(map[string]any{
		"source": "async function run(ctx, inputs) {\n" + body + "\n}", "allowed_tools": append([]string{}, allowed...),
	})
	return string(args)
}

func TestProgramShowsTheModelOnlyWhatItReturns(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[permissions]\ndeny = ['read(c)']",
		Files:  texts{"a": "needle in hay", "b": "only hay", "c": "needle"},
		Replies: replies{ht.Use("program", script(`
			const hits = []
			for (const path of ["a", "b", "c"]) {
				const r = await ctx.tool("read", {path})
				hits.push(r.is_error ? "refused" : r.content.includes("needle"))
			}
			return hits`, "read")), ht.Say("ok")},
	})
	s := w.Session(host.SessionOptions{})
	result, err := s.Run(t.Context(), "go")
	must(t, err)
	ht.Contains(t, w.Sent(), `[true,false,\"refused\"]`)
	ht.Lacks(t, w.Sent(), "hay")
	equal(t, "calls and refusals", [2]int{result.Calls, result.Refused}, [2]int{4, 1})
	calls := ht.All[event.ToolCall](w, s)
	for _, call := range calls[1:] {
		equal(t, "the parent", call.Parent+" "+call.Caller, calls[0].ID+" program")
	}
}

func TestAScriptHasTheTimeAndFreshRandomNumbers(t *testing.T) {
	s := ht.New(t, ht.Setup{}).Session(host.SessionOptions{})
	began := time.Now().UnixMilli()
	var runs [2]struct {
		Times, Draws []float64
		Sound        bool
	}
	for i := range runs {
		result := callTool(t, s, "program", script(`
			for (let i = 0; i < 10001; i++) Date.now() // more than it may ask the host
			class Day extends Date {}
			return {
				times: [Date.now(), +new Date(), +new Day(), Date.parse(Date()) + 1000],
				draws: Array.from({length: 200}, Math.random),
				sound: new Date(0).toISOString().startsWith("1970") && new Date() instanceof Date && new Day() instanceof Day && new Date().constructor === Date,
			}`))
		if err := json.Unmarshal([]byte(result.Content), &runs[i]); err != nil || !runs[i].Sound {
			t.Fatalf("got %.300s", result.Content)
		}
		if times := runs[i].Times; slices.Min(times) < float64(began) || slices.Max(times) > float64(time.Now().UnixMilli()+1000) {
			t.Errorf("the times are %v, and the test began at %d", times, began)
		}
	}
	draws := slices.Sorted(slices.Values(slices.Concat(runs[0].Draws, runs[1].Draws)))
	if least, most := draws[0], draws[len(draws)-1]; len(slices.Compact(draws)) != 400 || least < 0 || least > 0.1 || most < 0.9 || most >= 1 {
		t.Errorf("the random numbers are %v", draws)
	}
}

func TestACancelledScriptSaysSo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w := ht.New(t, ht.Setup{
		Recipe: ht.Guest("stop"),
		Components: map[string]host.Component{"stop": ht.On(abi.PreToolUse, func(_ context.Context, call abi.Hook) (abi.Decision, error) {
			if call.Tool == "read" {
				cancel()
			}
			return abi.Continue(), nil
		})},
		Files:   texts{"a": "text"},
		Replies: replies{ht.Use("program", script(`await ctx.tool("read", {path: "a"}); for (;;) {}`, "read"))},
	})
	s := w.Session(host.SessionOptions{})
	_, err := s.Run(ctx, "go")
	equal(t, "cancelled", errors.Is(err, context.Canceled), true)
	ht.Contains(t, w.Journal(s), "The script was cancelled")
}

func TestProgram(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[program]\ntime = '2s'\ntool_calls = 3\n[permissions]\ndeny = ['read(hidden.js)']\n[[guest]]\nsource = 'courier.js'\ngrants = { tools = ['*'] }",
		Beside: texts{"courier.js": courier},
		Files:  texts{"saved.js": "\ufeffexport async function run(ctx, inputs) {\r\n  return inputs.n + 1\r\n}\r\n", "hidden.js": "x", "latin.js": "// caf\xe9"},
	})
	s := w.Session(host.SessionOptions{})
	for _, c := range []struct {
		args, want string
		fails      bool
	}{
		{`{"path":"saved.js","inputs":{"n":41},"allowed_tools":[]}`, "42", false},
		{script(`globalThis.left = "behind"`), "returned nothing", false},
		{script(`return typeof left`), "undefined", false},
		{script(`return ctx.tool("write", {path: "x", content: ""})`, "read"), "not in allowed_tools", false},
		{script(`return bridle.call("read", {path: "saved.js"})`, "read"), "grant", true},
		{script(`return ctx.tool("program", `+script(`return 1`)+`)`, "*"), "cannot start another", false},
		{script(`return ctx.tool("courier", {tool: "program", args: `+script(`return 1`)+`})`, "courier"), "cannot start another", false},
		{script(`return 1`, "program"), "cannot start another", true},
		{script(`for (let i = 0; ; i++) await ctx.tool("write", {path: "n", content: "" + (i + 1)})`, "write"), "more than 3 calls", true},
		{script(`for (;;) {}`), "it exceeded its time limit", true},
		{script("\nnull.field"), "at line 3: TypeError", true},
		{script(`return (`), "line 3: SyntaxError: Unexpected token }", true},
		{script("return `\nexport function run() {}`"), "\nexport function run", false},
		{`{"source":"export const run = () => ` + "`\\nexport const a`" + `","allowed_tools":[]}`, "\nexport const a", false},
		{script(`return [new Map([["a", new Set([1])]]), new Error("e")]`), `[{"a":[1]},"Error: e"]`, false},
		{script(`return [ctx.tool("read", {path: "saved.js"})]`, "read"), "await it", true},
		{script(`throw {code: 7}`), `{"code":7}`, true},
		{script(`await new Promise(() => {})`), "nothing will settle", true},
		{script(`return ctx.tool({name: "read"})`), "call a tool as", true},
		{`{"source":"return 1","allowed_tools":[]}`, "must define async function run", true},
		{`{"path":"absent.js","allowed_tools":[]}`, "there is no file absent.js", true},
		{`{"path":"latin.js","allowed_tools":[]}`, "save it as UTF-8", true},
		{`{"source":"1","allowed_tools":[]}`, "must define async function run", true},
		{`{"source":"1"}`, "allowed_tools", true},
		{`{"allowed_tools":[]}`, "either source or path", true},
		{`{"path":"hidden.js","allowed_tools":[]}`, "denied by rule", true},
	} {
		result := callTool(t, s, "program", c.args)
		if !strings.Contains(result.Content, c.want) || strings.Contains(result.Content, "runner.js") || result.IsError != c.fails {
			t.Errorf("%s\ngave %+v, want %q", c.args, result, c.want)
		}
	}
	equal(t, "the last write before the limit", w.File("n"), "3")
	equal(t, "the write that was not allowed", w.File("x"), "")
}
