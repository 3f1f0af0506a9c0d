package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// greedy is a guest whose tool makes one request many times, whatever the answer.
const greedy = `
const tools = { greedy: { run({times, size, request}) {
	if (size) request.text = request.value = "x".repeat(size)
	let failure = "none"
	for (let i = 0; i < times; i++) {
		try { bridle.call(request.op, {...request, key: "k" + i}) } catch (e) { failure = e.message }
	}
	return "done; failure: " + failure
} } }`

func TestTheHostsWorkForOneCallIsBounded(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[permissions]\ndeny = ['read(secret)']\n[[guest]]\nsource = 'greedy.js'\ngrants = { state = true, read = ['*'] }\nlimits = { time = '1900ms' }",
		Beside: texts{"greedy.js": greedy}, Files: texts{"secret": ""},
	})
	var shown []string
	s := w.Session(host.SessionOptions{OnLog: func(_, line string) { shown = append(shown, line) }})
	ask := func(times, size int, request string) string {
		return callTool(t, s, "greedy", fmt.Sprintf(`{"times":%d,"size":%d,"request":%s}`, times, size, request)).Content
	}

	ht.Contains(t, ask(1100, 1, `{"op":"log"}`), "failure: none")
	equal(t, "the lines shown", len(shown), 1001)
	ht.Contains(t, shown[1000], "left out")
	ht.Contains(t, ask(20, 60_000, `{"op":"log"}`), `guest "greedy"`, "log limit")
	ht.Contains(t, ask(100, 0, `{"op":"tool","name":"glob","args":{"pattern":"*"}}`), "done; failure: ", "tools = [")
	ht.Contains(t, ask(101, 0, `{"op":"tool","name":"glob","args":{"pattern":"*"}}`), `guest "greedy"`, "refusals limit")
	ht.Contains(t, ask(1, 0, `{"op":"read","path":"`+strings.Repeat("a/", 100_000)+`"}`), `guest "greedy"`, "reads limit")
	ht.Contains(t, ask(1001, 0, `{"op":"read","path":"secret"}`), `guest "greedy"`, "1000 files and folders")
	ht.Contains(t, ask(1001, 1, `{"op":"state.put"}`), "1000 keys")
	ht.Contains(t, ask(1, 0, `{"op":"state.get"}`), "failure: none")
}

func TestRequireChecksHoldsTheMainAgentToASubAgentsEdits(t *testing.T) {
	w := ht.New(t, ht.Setup{
		Recipe: "[shell]\nconfine = 'external'\n" + subAgent +
			"\n[[guest]]\nsource = 'builtin:require-checks'\ngrants = { state = true }\nconfig = { command = 'exit 0' }",
		Beside: texts{"sub.toml": ""},
		Replies: replies{
			delegation, ht.Use("write", writing("a")), ht.Say("the child is done"),
			ht.Say("too early"), ht.Use("shell", `{"command":"exit 0"}`), ht.Say("checked"),
		},
	})
	w.Run("go")
	bodies := w.Model.Bodies()
	equal(t, "the requests", len(bodies), 6)
	ht.Contains(t, string(bodies[3]), "the child is done")
	ht.Lacks(t, string(bodies[3]), "has not passed")
	ht.Contains(t, string(bodies[4]), "`exit 0` has not passed")
}
