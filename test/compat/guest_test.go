package compat

import (
	"os"
	"testing"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testguest"
	"github.com/bridle/bridle/internal/text/plainjson"
	"github.com/bridle/bridle/sandbox"
)

// The fixtures are the conformance guest as version 1 of the ABI had it: in
// JavaScript, and built from Rust natively and for Extism. Never make them anew:
// they stand for the guests that users have.
func TestGuestsOfABIVersion1(t *testing.T) {
	t.Setenv("NAME", "Ada")
	for _, fixture := range []string{"v1.wasm", "v1-extism.wasm", "v1.js"} {
		t.Run(fixture, func(t *testing.T) {
			code, err := os.ReadFile("testdata/" + fixture)
			check(t, err)
			calls := []struct{ tool, args, want string }{
				{"old__count", `{}`, "1"},
				{"old__count", `{}`, "1"},
				{"old__ask", `{"op":"state.put"}`, "stored"},
				{"old__ask", `{"op":"state.get"}`, "7"},
				{"old__ask", `{"op":"env"}`, "Ada"},
				{"old__ask", `{"op":"read"}`, "x marks it"},
				{"old__ask", `{"op":"tool"}`, "a.md:1"},
				{"old__ask", `{"op":"clock"}`, "refused"},
				{"read", `{"path":"a.md"}`, "x marks it"},
			}
			var replies []modeltest.Reply
			for _, call := range calls {
				replies = append(replies, ht.Use(call.tool, call.args))
			}
			w := ht.New(t, ht.Setup{
				Recipe: `
					[[guest]]
					name = "old"
					source = "` + fixture + `"
					config = { greeting = "Ahoy, " }
					limits = { time = "1m" }
					grants = { rewrite = true, prompt = true, state = true, env = ["NAME"], read = ["*.md"], tools = ["grep"] }`,
				Beside:  map[string]string{fixture: string(code)},
				Files:   map[string]string{"a.md": "x marks it"},
				Replies: append(replies, ht.Say("Done.")),
			})
			s := w.Run("world")

			var results []string
			for _, result := range ht.All[event.ToolResult](w, s) {
				if result.Caller == "" {
					results = append(results, result.Content)
				}
			}
			if len(results) != len(calls) {
				t.Fatalf("the results are %q", results)
			}
			for i, call := range calls {
				ht.Contains(t, results[i], call.want)
			}
			// Its hook, its section and its provider.
			ht.Contains(t, w.Sent(), "Ahoy, world", "Be brief.")
			if provided := ht.All[event.ContextMessage](w, s); len(provided) == 0 {
				t.Error("the provider gave nothing")
			}
		})
	}
}

func TestGuestsOfABIVersion1TakeEffectsThatCameLater(t *testing.T) {
	engine := testguest.Engine()
	defer engine.Close()
	message := plainjson.Must(struct {
		Kind string `json:"kind"`
		abi.Hook
	}{"hook", abi.Hook{Event: abi.PreToolUse, Tool: "ask", Caller: "shell", Args: []byte("{}"), Effects: []abi.Effect{
		{Kind: abi.HTTP, Method: "CONNECT", URL: "https://a.test", Process: true}, {Kind: abi.Port, URL: "http://localhost:3000"},
	}}})
	for _, fixture := range []string{"v1.wasm", "v1-extism.wasm"} {
		code, err := os.ReadFile("testdata/" + fixture)
		check(t, err)
		old, err := engine.Load(t.Context(), sandbox.Spec{
			Name: "old", Wasm: code, Init: []byte(`{"kind":"init","abi":1,"name":"old","config":{}}`), Limits: sandbox.Limits{Time: time.Minute},
		})
		check(t, err)
		reply, err := old.Call(t.Context(), message, sandbox.Host{})
		check(t, err)
		ht.Contains(t, string(reply), "sure?")
		old.Close()
	}
}
