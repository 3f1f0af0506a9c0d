package limits

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"

	"github.com/bridle/bridle/internal/testkit/modeltest"
)

const (
	prose   = "Every line of this text has a few common words in it.\n"
	comment = "# a comment that fills the file\n"
)

var inputProbes = []probe{
	{row: "a piped prompt", says: "standard input is over %s", far: huge, edge: withAll, give: func(w *world, n int) outcome {
		w.model()
		return w.run(sized(n, "", prose, ""), "run")
	}},
	{row: "an event for `bridle hook`", says: "the event is over %s", far: huge, costly: true, give: func(w *world, n int) outcome {
		head := fmt.Sprintf(`{"hook_event_name":"UserPromptSubmit","session_id":"s","cwd":%q,"prompt":"hello"`, w.work)
		return w.run(sized(n, head, " ", "}"), "hook", "--as", "claude-code")
	}},
	{row: "a message from an editor", says: "one message can hold %s", far: huge, edge: never, give: func(w *world, n int) outcome {
		return w.run(sized(n, `{"jsonrpc":"2.0","id":1,"method":"`, "x", `"}`), "acp")
	}},
	{row: "a message to `bridle mcp serve`", says: "over %s", far: huge, edge: never, give: func(w *world, n int) outcome {
		return w.run(sized(n, `{"jsonrpc":"2.0","id":1,"method":"`, "x", `"}`), "mcp", "serve")
	}},
	{row: "a message for `bridle guest call`", says: "standard input is over %s", far: huge, edge: never, costly: true, give: func(w *world, n int) outcome {
		return w.run(sized(n, `{"kind":"context","query":"`, "x", `"}`), "guest", "call", "builtin:clock")
	}},
	{row: "a line of an exported session", says: "longer than %s", far: huge, edge: never, costly: true, caps: caps{768 * mib, 10}, give: func(w *world, n int) outcome {
		return w.run(nil, "sessions", "import", w.writeSized("s.jsonl", `{"format":"bridle-session","version":1,"session":"s"}`+"\n", "x", n))
	}},
	{row: "a memory", says: "shorten it to %s", far: 100 * kib, give: func(w *world, n int) outcome {
		return w.run(nil, "memory", "add", fill("x", n))
	}},
	{row: "a memory", nth: 1, says: "%s candidates", far: 150, costly: true, give: func(w *world, n int) outcome {
		return w.turn(calls(n, "remember", `{"text":"fact #"}`)...)
	}},
	{row: "`.mcp.json`", says: "over the limit of %s", far: huge, give: func(w *world, n int) outcome {
		w.writeSized(".mcp.json", `{"mcpServers":{"s":{"command":"true"}}}`, " ", n)
		return w.run(nil, "init", "--import-mcp")
	}},
	{row: "a file of policy cases", says: "limit of %s", far: huge, edge: withAll, give: func(w *world, n int) outcome {
		w.write("policy.toml", "")
		w.writeSized("policy_test.toml", policyCases(1), comment, n)
		return w.run(nil, "policy", "test")
	}},
}

// calls returns n calls of a tool, in whose arguments # stands for the call's number.
func calls(n int, tool, args string) (made []modeltest.Call) {
	for i := range n {
		made = append(made, modeltest.Call{Tool: tool, Args: strings.ReplaceAll(args, "#", fmt.Sprint(i))})
	}
	return made
}

func policyCases(n int) string {
	return each(n, "[[case]]\nname = 'case #'\ntool = 'shell'\nargs = { command = 'cat file# | wc -l' }\nexpect = { verdict = 'allow' }\n")
}

// load checks a recipe.
func (w *world) load(recipe string) outcome {
	return w.run(nil, "check", "--recipe", w.write("r.toml", recipe))
}

var recipeProbes = []probe{
	{row: "a recipe or a policy", says: "larger than %s", far: huge, give: func(w *world, n int) outcome {
		return w.run(nil, "check", "--recipe", w.writeSized("r.toml", "", comment, n))
	}},
	{row: "a recipe or a policy", says: "larger than %s", far: huge, edge: never, give: func(w *world, n int) outcome {
		return w.run(nil, "check", "--policy", w.writeSized("p.toml", "", comment, n))
	}},
	{row: "a recipe or a policy", nth: 1, says: "more than %s files", far: 400, give: func(w *world, n int) outcome {
		n -= 3 // this recipe, and the user's two
		for i := range n {
			w.write(fmt.Sprint(i, ".toml"), "")
		}
		return w.load("extends = [" + each(n, "'#.toml',") + "]")
	}},
	{row: "a recipe or a policy", nth: 2, says: "more than %s deep", far: 200, give: func(w *world, n int) outcome {
		w.write("0.toml", "")
		for i := 1; i < n; i++ {
			w.write(fmt.Sprint(i, ".toml"), fmt.Sprintf("extends = ['%d.toml']", i-1))
		}
		return w.run(nil, "check", "--recipe", fmt.Sprint(n-1, ".toml"))
	}},
	{row: "a key in any TOML file", says: "over %s bytes long", far: 200 * kib, edge: never, give: func(w *world, n int) outcome {
		return w.load(fill("k", n) + " = 1")
	}},
	{row: "a key in any TOML file", nth: 1, says: "nested over %s deep", far: 100_000, edge: never, give: func(w *world, n int) outcome {
		return w.load("k = " + nested(n, "[", "", "]"))
	}},
	{row: "a key in any TOML file", nth: 1, says: "nested over %s deep", far: 100_000, edge: never, give: func(w *world, n int) outcome {
		return w.load(strings.Repeat("k.", n) + "k = 1")
	}},
	{row: "a pattern for paths", says: "over %s bytes long", far: 200 * kib, give: func(w *world, n int) outcome {
		return w.load("[permissions]\ndeny = ['read(" + fill("x", n) + ")']")
	}},
	{row: "a pattern for paths", nth: 1, says: "too many alternatives (over %s)", far: 1 << 60, give: func(w *world, n int) outcome {
		return w.call("glob", object{"pattern": strings.Repeat("{a,b}", int(math.Log2(float64(n))))})
	}},
	{row: "a script of replies", says: "larger than %s", far: huge, edge: withAll, give: func(w *world, n int) outcome {
		w.writeSized("script.toml", "[[reply]]\ntext = 'done'\n", comment, n)
		return w.load("[model]\nscript = 'script.toml'")
	}},
	{row: "sub-agents", says: "more than %s agents", far: 3000, edge: withAll, give: func(w *world, n int) outcome {
		w.write("agent.toml", "")
		return w.load(each(n, "[[agent]]\nname = 'a#'\ndescription = 'Helps'\nrecipe = 'agent.toml'\n"))
	}},
}

// answered runs a turn whose first reply is a stream.
func (w *world) answered(first io.Reader) outcome {
	w.streamingModel(func(n int) io.Reader {
		if n == 0 {
			return first
		}
		return strings.NewReader(done)
	})
	return w.run(nil, "run", "go")
}

var modelProbes = []probe{
	{row: "a reply", says: "the limits are %s", far: huge, edge: withAll, give: func(w *world, n int) outcome {
		return w.answered(repeated("", n/kib-1, chunk(object{"content": fill(prose, kib)}), ""))
	}},
	{row: "a reply", says: "the limits are %s", far: huge, edge: never, give: func(w *world, n int) outcome { // in one line
		return w.answered(sized(n, `data: {"choices":[{"delta":{"content":"`, "x", ""))
	}},
	{row: "a reply", says: "the limits are %s", far: huge, edge: never, give: func(w *world, n int) outcome { // of arguments
		return w.answered(repeated(callChunk(0, "write", `{"content":"`), n/kib, callChunk(0, "", fill("text ", kib)), ""))
	}},
	{row: "a reply", says: "the limits are %s", far: huge, edge: never, give: func(w *world, n int) outcome { // of arguments that are code
		return w.answered(repeated(callChunk(0, "write", `{"content":"`), n/kib, callChunk(0, "", "{"+fill("text ", 254)+"}"), ""))
	}},
	{row: "a reply", nth: 1, says: ", %s calls", far: 100_000, edge: withAll, give: func(w *world, n int) outcome {
		w.recipe = "[budget]\ntool_calls = 1_000_000"
		return w.answered(strings.NewReader(globChunks(n, "x") + lastChunk))
	}},
	{row: "a reply", nth: 2, says: "a stream of %s", far: huge, edge: never, give: func(w *world, n int) outcome {
		return w.answered(sized(n, chunk(object{}), ": "+fill("x", 32*kib)+"\n", ""))
	}},
	{row: "a turn", says: "ran out: steps = %s", costly: true, give: func(w *world, n int) outcome {
		w.stepping(n-1, func(int) string { return globChunks(1, "x") })
		return w.run(nil, "run", "go")
	}},
	{row: "a turn", nth: 1, says: "ran out: tool_calls = %s", costly: true, give: func(w *world, n int) outcome {
		w.stepping(n/100, func(int) string { return globChunks(100, "x") })
		return w.run(nil, "run", "go")
	}},
	{row: "a call's arguments", says: "nested too deeply (over %s levels)", far: 5000, give: func(w *world, n int) outcome {
		w.mcpServer(oneTool, 1)
		return w.turn(modeltest.Call{Tool: "mcp__s__t", Args: `{"a":` + nested(n-1, "[", "1", "]") + "}"})
	}},
	{row: "a call's arguments", says: "nested too deeply (over %s levels)", far: 1_000_000, edge: never, give: func(w *world, n int) outcome {
		return w.turn(modeltest.Call{Tool: "read", Args: `{"path":` + nested(n, "[", "1", "]") + "}"})
	}},
}

// files makes n files in the workspace, a hundred to a folder.
func (w *world) files(n int, text string) {
	for i := range n {
		w.write(fmt.Sprintf("d%d/f%d.txt", i/100, i), strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
}

var toolProbes = []probe{
	{row: "`read`", says: "Showing lines 1-%s of", far: huge, give: func(w *world, n int) outcome {
		return w.call("read", object{"path": w.writeSized("f", "", "x\n", 2*n)})
	}},
	{row: "`read`", nth: 1, says: "line cut at %s bytes", far: huge, give: func(w *world, n int) outcome {
		return w.call("read", object{"path": w.writeSized("f", "", "x", n)})
	}},
	{row: "`edit`", says: "files of up to %s", far: huge, edge: withAll, give: func(w *world, n int) outcome {
		return w.call("edit", object{"path": w.writeSized("f", "needle\n", prose, n), "old_text": "needle", "new_text": "thread"})
	}},
	{row: "`glob`", says: "Stopped after %s files", far: 1500, costly: true, give: func(w *world, n int) outcome {
		w.files(n, "")
		return w.call("glob", object{"pattern": "*.txt"})
	}},
	{row: "`grep`", says: "Stopped after %s matches", give: func(w *world, n int) outcome {
		w.write("f", strings.Repeat("x\n", n))
		return w.call("grep", object{"pattern": "x"})
	}},
	{row: "`grep`", nth: 1, says: "over %s", far: huge, give: func(w *world, n int) outcome {
		w.writeSized("f", "needle\n", prose, n)
		return w.call("grep", object{"pattern": "needle"})
	}},
	{row: "`grep`", nth: 2, says: "over %s instructions", far: 3_000_000, edge: never, give: func(w *world, n int) outcome {
		return w.call("grep", object{"pattern": strings.Repeat("[a-z]{1000}", n/1000)})
	}},
	{row: "a path", says: "over %s bytes long", far: 256 * kib, edge: never, give: func(w *world, n int) outcome {
		return w.call("read", object{"path": fill("a/", n)})
	}},
	{row: "a command", says: "the limit is %s", far: mib, give: func(w *world, n int) outcome {
		return w.call("shell", object{"command": fill(": ", 2) + fill("x", n-2)})
	}},
	{row: "a command", nth: 1, says: "over %s levels of nesting", far: 15_000, edge: never, give: func(w *world, n int) outcome {
		return w.call("shell", object{"command": nested(n, ": $(", ":", ")")})
	}},
	{row: "a command", nth: 2, says: "over %s effects", far: 12_000, give: func(w *world, n int) outcome {
		return w.call("shell", object{"command": each(n, ": #\n")})
	}},
	{row: "a command's time and output", says: "want at most %s", give: func(w *world, n int) outcome {
		return w.call("shell", object{"command": "true", "timeout_seconds": n})
	}},
	{row: "background jobs", says: "%s jobs are running", far: 20, costly: true, give: func(w *world, n int) outcome {
		return w.turn(calls(n, "shell", `{"command":"echo #; exec sleep 600","background":true}`)...)
	}},
}

const skill = "---\ndescription: Use for the task of this name\n---\n"

func (w *world) skills(n int) {
	for i := range n {
		w.write(fmt.Sprintf(".agents/skills/s%d/SKILL.md", i), skill+fill(prose, 4*kib))
	}
}

var contextProbes = []probe{
	{row: "instructions", says: "max_bytes is %s", far: 900 * kib, costly: true, give: func(w *world, n int) outcome {
		w.instructions = true
		w.writeSized("AGENTS.md", "", prose, n)
		w.model()
		return w.run(nil, "run", "go")
	}},
	{row: "instructions", nth: 1, says: "AGENTS.md is over the limit of %s", far: huge, edge: never, costly: true, give: func(w *world, n int) outcome {
		w.instructions = true
		w.writeSized("AGENTS.md", "", prose, n)
		return w.turn()
	}},
	{row: "skills", says: "more than %s skills", far: 1000, costly: true, give: func(w *world, n int) outcome {
		w.skills(n)
		return w.turn()
	}},
	{row: "skills", nth: 1, says: "over the limit of %s", far: huge, give: func(w *world, n int) outcome {
		w.writeSized(".agents/skills/s/SKILL.md", skill, prose, n)
		return w.turn()
	}},
	{row: "a knowledge package", says: "larger than %s", far: huge, edge: never, give: func(w *world, n int) outcome {
		w.writeSized("k.bridle", "", "x", n)
		return w.load("[[knowledge]]\nsource = 'k.bridle'")
	}},
	{row: "a knowledge package", says: "at most %s", far: 256 * mib, edge: never, costly: true, give: func(w *world, n int) outcome {
		for i := range n / (2 * mib) {
			w.writeSized(fmt.Sprintf("docs/%d.md", i), "", prose, 2*mib)
		}
		return w.run(nil, "knowledge", "pack", "docs")
	}},
	{row: "a knowledge package", nth: 1, says: "larger than %s", far: 64 * mib, edge: withAll, give: func(w *world, n int) outcome {
		w.write("docs/small.md", prose)
		w.writeSized("docs/large.md", "", prose, n)
		return w.run(nil, "knowledge", "pack", "docs")
	}},
	{row: "the workspace's index", says: "Files over %s are not indexed", far: huge, give: func(w *world, n int) outcome {
		w.recipe = "[retrieval]\nenabled = true"
		w.writeSized("f.txt", "", prose, n)
		return w.call("search_workspace", object{"query": "common words"})
	}},
}

const oneTool = `{"name":"t","inputSchema":{"type":"object"}}`

var mcpProbes = []probe{
	{row: "an MCP server's tools", says: "only its first %s tools", far: 2000, give: func(w *world, n int) outcome {
		w.mcpServer(each(n, `{"name":"t#","inputSchema":{"type":"object"}},`), 1)
		return w.turn()
	}},
	{row: "a tool's schema", says: "schema is over %s", far: 8 * mib, give: func(w *world, n int) outcome {
		w.mcpServer(`{"name":"t","inputSchema":{"type":"object","description":"`+fill("x", n-100)+`"}}`, 1)
		return w.call("mcp__s__t", object{})
	}},
	{row: "a tool's schema", nth: 1, says: "nested over %s deep", far: 900, give: func(w *world, n int) outcome {
		w.mcpServer(`{"name":"t","inputSchema":{"type":"object","default":`+nested(n-1, "[", "", "]")+`}}`, 1)
		return w.call("mcp__s__t", object{})
	}},
	{row: "what an MCP server sends", says: "were cut, at the limit of %s", far: 8 * mib, edge: withAll, give: mcpResult},
	{row: "what an MCP server sends", nth: 1, says: "sent over %s", far: huge, edge: never, give: mcpResult},
	{row: "what an MCP server sends", nth: 1, says: "sent over %s", edge: never, give: func(w *world, _ int) outcome {
		w.recipe = "[[mcp]]\nname = 's'\ncommand = ['cat', '/dev/zero']"
		return w.turn()
	}},
	{row: "what an MCP server sends", nth: 1, says: "sent over %s", edge: never, give: func(w *world, _ int) outcome {
		w.recipe = "[[mcp]]\nname = 's'\ncommand = ['yes']"
		return w.turn()
	}},
}

func mcpResult(w *world, n int) outcome {
	w.mcpServer(oneTool, n)
	return w.call("mcp__s__t", object{})
}

// guestTool runs a turn that calls a JavaScript guest's tool, given its body.
func (w *world) guestTool(keys, body string) outcome {
	w.recipe += fmt.Sprintf("[[guest]]\nname = 'g'\nsource = %q\n%s", w.write("g.js", "var tools = {g: {description: 'Runs', run() {"+body+"; return 'ok'}}}"), keys)
	return w.call("g", object{})
}

const patient = "limits = { time = '1m' }\n"

var guestProbes = []probe{
	{row: "a guest's module", says: "larger than %s", far: huge, edge: never, give: func(w *world, n int) outcome {
		w.writeSized("g.wasm", "\x00asm", "\x00", n)
		return w.load("[[guest]]\nsource = 'g.wasm'")
	}},
	{row: "a guest's module", says: "is over %s", far: huge, edge: never, give: func(w *world, n int) outcome {
		return w.run(nil, "guest", "inspect", w.writeSized("g.wasm", "\x00asm", "\x00", n))
	}},
	{row: "a guest's module", nth: 1, says: "the limit is %s", far: 10_000_000, edge: never, give: func(w *world, n int) outcome {
		const oneType = "\x00asm\x01\x00\x00\x00" + "\x01\x04\x01\x60\x00\x00"
		functions := leb128(n) + fill("\x00", n)
		return w.run(nil, "guest", "inspect", w.write("g.wasm", oneType+"\x03"+leb128(len(functions))+functions))
	}},
	{row: "one call of a guest", says: "time limit of %ss", edge: never, costly: true, give: func(w *world, _ int) outcome {
		return w.guestTool("", "for (;;) {}")
	}},
	{row: "one call of a guest", nth: 1, says: "memory limit of %s", edge: never, costly: true, give: func(w *world, _ int) outcome {
		return w.guestTool(patient, "for (const kept = [];;) kept.push(new ArrayBuffer(1 << 20))")
	}},
	{row: "one call of a guest", nth: 2, says: "output limit of %s", far: 3 * mib, edge: never, costly: true, give: func(w *world, n int) outcome {
		return w.guestTool(patient, fmt.Sprintf("return 'x'.repeat(%d)", n))
	}},
	{row: "one call of a guest", nth: 3, says: "log limit of %s", edge: never, costly: true, give: func(w *world, _ int) outcome {
		return w.guestTool(patient, "for (const line = 'x'.repeat(10000);;) console.log(line)")
	}},
	{row: "one call of a guest", nth: 4, says: "requests limit of %s", edge: never, costly: true, give: func(w *world, _ int) outcome {
		return w.guestTool(patient+"grants = { clock = true }", "for (;;) bridle.call('clock')")
	}},
	{row: "a guest's state", says: "limited to %s", far: 500 * kib, costly: true, give: func(w *world, n int) outcome {
		return w.guestTool(patient+"grants = { state = true }", fmt.Sprintf("bridle.call('state.put', {key: 'k', value: 'x'.repeat(%d)})", n-len(`k""`)))
	}},
	{row: "a guest's state", nth: 1, says: "and %s keys", costly: true, give: func(w *world, n int) outcome {
		return w.guestTool(patient+"grants = { state = true }", fmt.Sprintf("for (let i = 0; i < %d; i++) bridle.call('state.put', {key: 'k' + i, value: 1})", n))
	}},
	{row: "a guest's tools", says: "more than %s tools", far: 2000, costly: true, give: func(w *world, n int) outcome {
		w.write("g.js", "var tools = {"+each(n, "t#: {description: 'Runs', run() {}},")+"}")
		return w.load("[[guest]]\nsource = 'g.js'\n" + patient)
	}},
	{row: "a `program` script", says: "over the limit of %s", far: 2 * mib, costly: true, give: func(w *world, n int) outcome {
		const source = "async function run() { return 1 } //"
		return w.call("program", object{"source": source + fill("x", n-len(source)), "allowed_tools": []string{}})
	}},
	{row: "a `program` script", nth: 1, says: "more than %s calls", costly: true, give: func(w *world, n int) outcome {
		source := fmt.Sprintf("async function run(ctx) { for (let i = 0; i < %d; i++) await ctx.tool('glob', {pattern: 'x'}); return 1 }", n)
		return w.call("program", object{"source": source, "allowed_tools": []string{"glob"}})
	}},
}

func leb128(n int) string {
	if n < 0x80 {
		return string([]byte{byte(n)})
	}
	return string([]byte{byte(n) | 0x80}) + leb128(n>>7)
}

var serverProbes = []probe{
	{row: "the server's file", says: "larger than %s", far: huge, edge: never, give: func(w *world, n int) outcome {
		p := w.command(nil, "serve", "--listen", "127.0.0.1:0", "--config", w.writeSized("server.toml", "", comment, n))
		p.Env = append(p.Env, "BRIDLE_TOKEN=a-token-for-this-test")
		check(w.t, p.Start())
		return p.wait()
	}},
	{row: "a request to the server", says: "a body is at most %s", far: huge, give: func(w *world, n int) outcome {
		return w.serving(func(send post) { send("/v1/sessions", sized(n-1, "{", " ", "}")) })
	}},
	{row: "the server's load", says: "more than %s requests a minute", edge: never, costly: true, give: func(w *world, n int) outcome {
		return w.serving(func(send post) {
			for range n {
				if status, _ := send("/v1/sessions/none/cancel", nil); status == http.StatusTooManyRequests {
					return
				}
			}
		})
	}},
	{row: "the server's load", nth: 1, says: "and %s queued", edge: never, give: func(w *world, n int) outcome {
		w.configure(modeltest.StartFunc(w.t, func(int, []byte) modeltest.Reply { return modeltest.Reply{Hang: true} }).URL)
		return w.serving(func(send post) {
			id := w.create(send, "/v1/sessions", "{}")
			for range n {
				if status, _ := send("/v1/sessions/"+id+"/turns", strings.NewReader(`{"prompt":"go"}`)); status >= http.StatusBadRequest {
					return
				}
			}
		})
	}},
}
