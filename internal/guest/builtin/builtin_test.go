package builtin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk"
	"github.com/bridle/bridle/guests/sdk/sdktest"
	"github.com/bridle/bridle/internal/guest/builtin"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/testkit/testguest"
	"github.com/bridle/bridle/sandbox"
)

// engine is shared so that each module is compiled once.
var engine = testguest.Engine()

// load returns a guest, or the error that it replied to init with.
func load(t testing.TB, wasm []byte, init string) (*sandbox.Guest, string) {
	t.Helper()
	guest, err := engine.Load(t.Context(), sandbox.Spec{Name: "test", Wasm: wasm, Embedded: true, Init: []byte(init), Limits: sandbox.Limits{Time: time.Minute}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { guest.Close() })
	var reply struct{ Error string }
	if err := json.Unmarshal(guest.InitReply(), &reply); err != nil {
		t.Fatal(err)
	}
	return guest, reply.Error
}

func loadBuiltin(t testing.TB, name string) (*sandbox.Guest, string) {
	t.Helper()
	config := "{}"
	switch name {
	case "require-checks":
		config = `{"command":"make test"}`
	case "static":
		config = `{"items":[{"text":"a"}]}`
	}
	return load(t, builtin.Module(), fmt.Sprintf(`{"kind":"init","abi":1,"name":"test","builtin":%q,"config":%s}`, name, config))
}

func call(t testing.TB, guest *sandbox.Guest, stub *sdktest.Stub, message string) string {
	t.Helper()
	reply, err := guest.Call(t.Context(), []byte(message), sandbox.Host{Call: func(_ context.Context, encoded []byte) []byte {
		var request abi.Request
		if err := json.Unmarshal(encoded, &request); err != nil {
			t.Error(err)
		}
		return []byte(encode(stub.Host()(request)))
	}})
	if err != nil {
		t.Fatal(err)
	}
	return string(reply)
}

func encode[T any](value T) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func TestNamesAreThoseOfTheModule(t *testing.T) {
	for _, name := range recipe.BuiltinGuests() {
		if _, failure := loadBuiltin(t, name); failure != "" {
			t.Errorf("%s: %s", name, failure)
		}
	}
	_, failure := loadBuiltin(t, "secret")
	if want := `this module has no guest "secret"; it has ` + strings.Join(recipe.BuiltinGuests(), ", "); failure != want {
		t.Errorf("got %q, want %q", failure, want)
	}
}

const shellCall = `{"kind":"hook","event":"pre_tool_use","cwd":"/w/app","tool":"shell","args":{"command":"git reset --hard"},` +
	`"effects":[{"kind":"shell","argv":["git","reset","--hard"]}]}`

var code = strings.Repeat("\tif token := lexer.Next(); token.Kind == \"name\" {\n\t\treturn Node{Key: token.Text}, nil\n\t}\n", 740)

var samples = []struct{ name, guest, message, want string }{
	{"shell-guard", "shell-guard", shellCall, `"action":"ask"`},
	{"loop-guard", "loop-guard", shellCall, `"action":"continue"`},
	{"require-checks", "require-checks", `{"kind":"hook","event":"pre_turn_end"}`, `"action":"continue"`},
	{"secrets", "secrets", shellCall, `"action":"continue"`},
	{"secrets in 64 KB without one", "secrets", `{"kind":"hook","event":"pre_tool_result","text":` + encode(code) + `}`, `"action":"continue"`},
	{"secrets in 64 KB", "secrets", `{"kind":"hook","event":"pre_tool_result","text":` + encode(code+"DB_PASSWORD=hunter2hunter2") + `}`, "[REDACTED:password]"},
	{"instructions", "instructions", `{"kind":"context","query":"hi","folder":"."}`, `{"items":[{"id":"AGENTS.md","text":"Use tabs."`},
	{"todo", "todo", `{"kind":"tool","name":"todo","args":{"items":[{"text":"a"}]}}`, "0 of 1 done"},
	{"fetch of 1 MB", "fetch", `{"kind":"tool","name":"fetch","args":{"url":"https://example.com/"}}`, "Some text <https://example.com/a>"},
}

var page = strings.Repeat(`<div class="row"><p>Some <a href="/a">text</a> &amp; more of it, in a line.</p></div>`, 12000)

func newStub() *sdktest.Stub {
	return &sdktest.Stub{Files: fstest.MapFS{"AGENTS.md": {Data: []byte("Use tabs.")}}, HTTP: func(sdk.HTTPRequest) abi.HTTPResponse {
		return abi.HTTPResponse{Status: 200, Headers: map[string]string{"content-type": "text/html"}, Body: page}
	}}
}

func TestEachGuestAnswersInWasm(t *testing.T) {
	for _, sample := range samples {
		guest, _ := loadBuiltin(t, sample.guest)
		if got := call(t, guest, newStub(), sample.message); !strings.Contains(got, sample.want) {
			t.Errorf("%s: got %.200s, want %s in it", sample.name, got, sample.want)
		}
	}
}

func BenchmarkCall(b *testing.B) {
	for _, sample := range samples {
		b.Run(sample.name, func(b *testing.B) {
			guest, _ := loadBuiltin(b, sample.guest)
			for b.Loop() {
				call(b, guest, newStub(), sample.message)
			}
		})
	}
	b.Run("JavaScript", func(b *testing.B) {
		guest, _ := loadScript(b, `function pre_tool_use(e) { if (e.args.command.includes("--hard")) return {action: "ask", reason: "sure?"} }`)
		for b.Loop() {
			call(b, guest, nil, shellCall)
		}
	})
}
