package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// startPage serves a page, and returns its host and a confined command that fetches it 20 times.
func (u user) startPage() (host, command string) {
	testenv.Need(u, "bwrap")
	testenv.Need(u, "curl")
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "the page") }))
	u.Cleanup(web.Close)
	return web.Listener.Addr().String(), fmt.Sprintf("curl -fs --noproxy x %s/[1-20] | uniq -c", web.URL)
}

func TestRunSumsUpConnections(t *testing.T) {
	u := newUser(t)
	host, command := u.startPage()
	u.write("replies.toml", fmt.Sprintf("[[reply]]\ncall = [{tool = 'shell', args = {command = %q}}]\n[[reply]]\ntext = 'ok'\n", command))
	u.write("recipe.toml", "model.script = 'replies.toml'\n")
	flag := "--allow 'http(" + host + ")'"
	said := u.sh(5, "bridle run --recipe recipe.toml --strict go", "connections to 1 host needed an approval", "to allow that, add "+flag, "1 call ·")
	if strings.Count(said, "nobody is there") != 1 {
		t.Errorf("the refusal is not told once:\n%s", said)
	}

	c := u.collect()
	summary := "connected to " + host + " (20 times)"
	u.sh(0, "bridle run --recipe recipe.toml --strict "+flag+" go", summary, "20 the page", "1 call ·")
	u.sh(0, "bridle log last", summary)
	c.has("execute_tool shell:", "bridle.connections.allowed=20 ", "bridle.connections.refused=0 ")
	c.has("bridle.connections 20 ", "bridle.verdict=allow")
	ht.Lacks(t, c.bytes(), "execute_tool http")
}

func TestTheGatewayAsksAboutAConnection(t *testing.T) {
	u := newUser(t)
	host, command := u.startPage()
	u.write("get.js", fmt.Sprintf(`const tools = { page: { run: () => bridle.call("tool", { name: "shell", args: { command: %q } }).content } };`, command))
	u.write("gateway.toml", "[[guest]]\nname = 'get'\nsource = 'get.js'\ngrants = { tools = ['shell'] }\n")
	answers := make(chan string, 3)
	for _, answer := range []string{"Refuse", "Allow for this command", "Allow " + host + " for this session"} {
		answers <- answer
	}
	close(answers)
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ElicitationHandler: func(_ context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			ht.Contains(t, r.Params.Message, "Allow this command to connect to "+host+"?\n"+command)
			return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"connection": <-answers}}, nil
		},
	})
	session, err := client.Connect(t.Context(), &sdk.CommandTransport{Command: u.command("bridle", "mcp", "serve", "--recipe", "gateway.toml")}, nil)
	u.check(err)
	defer session.Close()
	for _, want := range []string{"the user refused", "20 the page", "20 the page", "20 the page"} {
		gatewayClient{user: u, ClientSession: session}.calls("get__page", want)
	}
}
