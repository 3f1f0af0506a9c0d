//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

const gatewayGuard = `
const hide = (e) => e.text.includes("hunter2") ? { action: "rewrite", text: e.text.replaceAll("hunter2", "[hidden]") } : undefined;
function pre_context(e) { return hide(e); }
function pre_tool_result(e) { return hide(e); }
function pre_tool_use(e) { if (e.args.message === "forbidden") return { action: "block", reason: "not that" }; }
const tools = {
  hello: { run: () => "hello" },
  disliked: { input_schema: { properties: { a: { type: "object", "x-mcp-header": "A" } } }, run: () => "" },
  many: { run: () => [1, 2, 3].map(() => bridle.call("tool", { name: "glob", args: { pattern: "*.js" } }).content).join("\n") },
};`

// gatewayRecipe writes gateway.toml, with a guest and then the given text.
func (u user) gatewayRecipe(more string) {
	u.write("guard.js", gatewayGuard)
	u.write("gateway.toml", "[[guest]]\nname = 'guard'\nsource = 'guard.js'\ngrants = { rewrite = true, tools = ['glob'] }\n"+more)
}

// oddServer returns a recipe's entry for the test's own server, and the setting
// by which Node finds the TypeScript SDK.
func (u user) oddServer(pipe string) (entry, nodePath string) {
	testenv.Need(u, "node")
	nodePath = "NODE_PATH=" + filepath.Dir(filepath.Dir(testenv.Need(u, "mcp-server-everything")))
	server, err := filepath.Abs("testdata/gateway/server.cjs")
	u.check(err)
	return fmt.Sprintf("[[mcp]]\nname = 'odd'\ncommand = ['node', %q, %q]\nenv = [%q]\n", server, pipe, nodePath), nodePath
}

// gatewayClient is connected to a gateway, and cannot put questions to anyone.
type gatewayClient struct {
	user
	*sdk.ClientSession
	cmd   *exec.Cmd
	stdin io.Closer
}

func (u user) connectToGateway(flags ...string) gatewayClient {
	cmd := u.command("bridle", append([]string{"mcp", "serve", "--recipe", "gateway.toml"}, flags...)...)
	cmd.Stderr = new(strings.Builder)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	u.check(errors.Join(inErr, outErr, cmd.Start()))
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(u.Context(), &sdk.IOTransport{Reader: stdout, Writer: stdin}, nil)
	u.check(err)
	return gatewayClient{u, session, cmd, stdin}
}

func (c gatewayClient) calls(tool, want string) {
	c.Helper()
	result, err := c.CallTool(c.Context(), &sdk.CallToolParams{Name: tool})
	c.check(err)
	if text := result.Content[0].(*sdk.TextContent).Text; !strings.Contains(text, want) {
		c.Errorf("%s gave %q, want %q", tool, text, want)
	}
}

// leave returns what the gateway told people.
func (c gatewayClient) leave() string {
	c.Helper()
	c.check(c.stdin.Close())
	c.exits(c.cmd, 0)
	return fmt.Sprint(c.cmd.Stderr)
}

func TestTheGatewayServesTheTypeScriptClient(t *testing.T) {
	u := newUser(t)
	odd, nodePath := u.oddServer("")
	u.gatewayRecipe(odd + `[[mcp]]
name = "all"
command = ["mcp-server-everything", "stdio"]
[permissions]
allow = ["mcp__odd__*", "mcp__all__echo"]
deny = ["mcp__all__get-env"]`)
	client, err := filepath.Abs("testdata/gateway/client.cjs")
	u.check(err)
	u.env = append(u.env, nodePath)
	u.sh(0, fmt.Sprintf("node %q", client), "guard__disliked is not offered")
	u.sh(0, "bridle log last --json",
		`"tool":"mcp__all__get-env","verdict":"deny"`, `{"outcome":"allowed-once","by":"MCP client"}`, `"content":"Echo: [hidden]"`)
	u.sh(0, "bridle replay last --verify")
}

func TestAGatewaysBudgets(t *testing.T) {
	u := newUser(t)
	u.gatewayRecipe("[budget]\ntool_calls = 3\nsession.tool_calls = 9\n")
	c := u.connectToGateway()
	for range 4 {
		c.calls("guard__hello", "hello")
	}
	c.calls("guard__many", "the turn's budget ran out: tool_calls = 3")
	c.calls("guard__hello", "hello")
	c.calls("guard__hello", "the session's budget ran out")
	c.leave()
}

func TestAGatewayRefusesAnAskThatItsClientCannotShow(t *testing.T) {
	u := newUser(t)
	u.gatewayRecipe("[permissions]\nask = ['guard__hello']\n")
	c := u.connectToGateway()
	c.calls("guard__hello", "needs approval")
	c.leave()
}

func TestAGatewayDoesNotStartItselfForEver(t *testing.T) {
	u := newUser(t)
	u.write("other.toml", "[[guest]]\nname = 'guard'\nsource = 'guard.js'\n")
	entry := "[[mcp]]\nname = '%s'\ncommand = ['bridle', 'mcp', 'serve', '--recipe', '%s']\nenv = ['XDG_CACHE_HOME']\n"
	u.gatewayRecipe(fmt.Sprintf(entry, "self", "gateway.toml") + fmt.Sprintf(entry, "other", "other.toml") + "confine = false # it keeps a journal\n")
	c := u.connectToGateway("--allow", "mcp__other__*")
	c.calls("mcp__other__guard__hello", "hello")
	if told := c.leave(); !strings.Contains(told, "server of its own recipe") {
		t.Errorf("the gateway said:\n%s", told)
	}
}

func TestNoServerOutlivesTheGateway(t *testing.T) {
	for name, way := range map[string]struct {
		end    func(gatewayClient) error
		status int
	}{
		"the client leaves": {func(c gatewayClient) error { return c.stdin.Close() }, 0},
		"terminated":        {func(c gatewayClient) error { return c.cmd.Process.Signal(syscall.SIGTERM) }, 130},
		"killed":            {func(c gatewayClient) error { return c.cmd.Process.Kill() }, -1},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			odd, _ := u.oddServer("alive")
			u.write("gateway.toml", "permissions.allow = ['mcp__odd__*']\ncontext.instructions = false\n"+odd)
			u.sh(0, "mkfifo alive")
			c := u.connectToGateway()
			alive, err := os.Open(filepath.Join(u.dir, "alive"))
			u.check(err)
			defer alive.Close()
			c.calls("mcp__odd__loose", "ran")
			go func() { _, _ = c.CallTool(u.Context(), &sdk.CallToolParams{Name: "mcp__odd__hang"}) }()
			for !strings.Contains(u.sh(0, "bridle log last --json"), `"tool":"mcp__odd__hang","verdict"`) {
				c.check(c.Ping(u.Context(), nil))
			}
			u.check(way.end(c))
			u.exits(c.cmd, way.status)
			_, err = io.ReadAll(alive) // it ends with the server
			u.check(err)
		})
	}
}

func TestTheTurnsTimeBoundsEachCallOfAGateway(t *testing.T) {
	u := newUser(t)
	odd, _ := u.oddServer("")
	u.write("gateway.toml", "permissions.allow = ['mcp__odd__*']\ncontext.instructions = false\n"+odd)
	c := u.connectToGateway("--budget", "time=300ms")
	c.calls("mcp__odd__hang", "time = 300ms")
	c.leave()
}
