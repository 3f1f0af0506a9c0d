package builtin_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/bridle/bridle/guests/sdk/sdktest"
	"github.com/bridle/bridle/internal/guest/builtin"
	"github.com/bridle/bridle/sandbox"
)

func loadScript(t testing.TB, source string) (*sandbox.Guest, string) {
	t.Helper()
	return load(t, builtin.JavaScript(), `{"kind":"init","abi":1,"name":"test","config":{},"script":{"name":"guard.js","source":`+encode(source)+`}}`)
}

func TestScriptErrorsNameTheFileAndLine(t *testing.T) {
	for source, want := range map[string]string{
		"\nfunction pre_tool_use( {": "guard.js:2:25: SyntaxError",
		"let a;\nlet a;":             "guard.js:2:5: SyntaxError",
		"\n\nrequire('fs')":          "guard.js:3:8: ReferenceError: require is not defined",
		"function preToolUse() {}":   "guard.js: Error: it defines nothing",
		"const tools = { a() {} }":   "guard.js: TypeError: tools.a must be like",
		"function pre_tool_use(e) {\r\n  return e.nothing.here\r\n}":        "guard.js:2:20: TypeError",
		"function pre_tool_use() {\n  throw 'no'\n}":                        "guard.js:2:3: no",
		"function pre_tool_use() {\n  bridle.call('clock')\n}":              "guard.js:2:14: Error: the stub does not grant clock",
		"async function pre_tool_use() {\n  await 1\n  throw Error('x')\n}": "guard.js:3:14: Error: x",
		"function pre_tool_use() {\n  pre_tool_use()\n}":                    "guard.js:2:15: RangeError",
		"function pre_tool_use() { return false }":                          "guard.js: TypeError: a hook returned false",
		"function pre_tool_use() { return new Promise(() => {}) }":          "guard.js: it waits for a promise",
		"function pre_tool_use() { throw Object.create(null) }":             "guard.js:1:27: a value that cannot be shown",
	} {
		guest, failure := loadScript(t, source)
		if failure == "" {
			var reply struct{ Error string }
			if err := json.Unmarshal([]byte(call(t, guest, &sdktest.Stub{}, shellCall)), &reply); err != nil {
				t.Fatal(err)
			}
			failure = reply.Error
		}
		if !strings.HasPrefix(failure, want) {
			t.Errorf("%q: got %q, want %q", source, failure, want)
		}
	}
}

func TestWaysToWriteAScript(t *testing.T) {
	const block = `{"action":"block"}`
	const tool = `{"kind":"tool","name":"t","args":{"n":1}}`
	for _, c := range []struct{ source, message, want string }{
		{"const pre_tool_use = () => ({action: 'block'})", shellCall, block},
		{"globalThis.pre_tool_use = async () => ({action: await 'block'})", shellCall, block},
		{"\ufeff'use strict'\r\nfunction pre_tool_use() { return {action: 'block'} }\n//# sourceMappingURL=a.map", shellCall, block},
		{"function context() {}", `{"kind":"context","query":""}`, `{"items":[]}`},
		{"const tools = {t: {run: (args) => [args.n]}}", tool, `{"content":"[1]"}`},
		{"const tools = {t: {run() {}}}", tool, `{"content":""}`},
		{"const tools = {t: {run: () => ({content: 'x', is_error: true})}}", tool, `{"content":"x","is_error":true}`},
		{"const tools = {t: {run() {\nthrow new Error('x')}}}", tool, `{"content":"guard.js:2:7: Error: x","is_error":true}`},
		{"const tools = {t: {run: () => new Date().toISOString()}}", tool, `{"content":"1970-01-01T00:00:00.000Z"}`},
	} {
		guest, failure := loadScript(t, c.source)
		if got := call(t, guest, &sdktest.Stub{}, c.message); got != c.want {
			t.Errorf("%q: got %s (init: %q), want %s", c.source, got, failure, c.want)
		}
	}
}

func TestScriptsAreDeterministicAndCanLog(t *testing.T) {
	var stub sdktest.Stub
	for range 2 {
		guest, _ := loadScript(t, "function pre_tool_use() { console.log('a', {b: 1}, null, Math.random()) }")
		call(t, guest, &stub, shellCall)
	}
	if len(stub.Log) != 2 || stub.Log[0] != stub.Log[1] || !strings.HasPrefix(stub.Log[0], `a {"b":1} null 0.`) {
		t.Errorf("got %q", stub.Log)
	}
}

func TestTheExampleScript(t *testing.T) {
	source, err := os.ReadFile("../../../guests/sdk/js/example.js")
	if err != nil {
		t.Fatal(err)
	}
	guest, _ := loadScript(t, string(source))
	var stub sdktest.Stub
	got := call(t, guest, &stub, `{"kind":"hook","event":"pre_tool_use","effects":[{"kind":"write","path":"a.gen.go"}]}`) +
		call(t, guest, &stub, `{"kind":"tool","name":"refusals","args":{}}`)
	if want := `{"action":"block","reason":"a.gen.go is generated: change its source instead"}{"content":"1 so far"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
