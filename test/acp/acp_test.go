//go:build unix

// Package acp_test drives the bridle binary through the official TypeScript client
// of the Agent Client Protocol. The cases are in the *.test.mjs files.
package acp_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func TestTheOfficialClient(t *testing.T) {
	node := testenv.Need(t, "node")
	cache, err := os.UserCacheDir()
	check(t, err)
	home, err := os.UserHomeDir()
	check(t, err)
	tools := cmp.Or(os.Getenv("BRIDLE_TOOLS"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")), "bridle-tools"))
	client := filepath.Join(tools, "node_modules/@agentclientprotocol/sdk")
	schema, err := os.ReadFile(filepath.Join(client, "schema/v1/schema.json"))
	if err != nil {
		testenv.Missing(t, "the npm package @agentclientprotocol/sdk (see .ci/install)")
	}

	dir := t.TempDir()
	build(t, dir)
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, node, "--test-reporter=spec", "editor.test.mjs")
	cmd.Env = append(os.Environ(),
		"PATH="+dir+":"+os.Getenv("PATH"), "TMPDIR="+dir, "XDG_CACHE_HOME="+filepath.Join(cache, "bridle-test/cli"),
		"ACP_CLIENT="+client, "ACP_TRANSCRIPT="+filepath.Join(dir, "transcript"), "MODEL_URL="+model(t), "MCP_URL="+remoteServer(t))
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Error(err)
	}
	transcript, err := os.ReadFile(filepath.Join(dir, "transcript"))
	check(t, err)
	conforms(t, schema, transcript)
}

func build(t *testing.T, dir string) {
	// The go command runs a test again only if something that the test looked at has changed.
	for _, sources := range []string{".", "../../docs"} {
		check(t, filepath.WalkDir(sources, func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	if out, err := testenv.BuildBridle(dir); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// model starts a server for the replies that a script cannot give. The latest prompt chooses one.
func model(t *testing.T) string {
	return modeltest.StartFunc(t, func(_ int, body []byte) modeltest.Reply {
		_, name, _ := bytes.Cut(body[max(bytes.LastIndex(body, []byte("model:")), 0):], []byte(":"))
		name, _, _ = bytes.Cut(name, []byte(`"`))
		return map[string]modeltest.Reply{
			"hang":   {Text: "Half an answer", Hang: true},
			"answer": {Text: "A whole answer."},
			"length": {Text: "Cut", Finish: "length"},
			"fail":   {Status: http.StatusBadRequest, Body: `{"error":{"message":"no such model"}}`},
		}[string(name)]
	}).URL
}

// remoteServer starts an MCP server whose one tool returns a header of the request.
func remoteServer(t *testing.T) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you are " + r.Extra.Header.Get("X-User")}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	return web.URL
}

// conforms holds each message to the protocol's schema, since the client forgives a bad field.
func conforms(t *testing.T, schema, transcript []byte) {
	var protocol jsonschema.Schema
	check(t, json.Unmarshal(schema, &protocol))
	resolved := map[string]*jsonschema.Resolved{}
	for line := range bytes.Lines(transcript) {
		var message struct {
			Method, Kind string
			Value        any
		}
		check(t, json.Unmarshal(line, &message))
		key := message.Method + " " + message.Kind
		for name, definition := range protocol.Defs {
			if resolved[key] == nil && definition.Extra["x-method"] == message.Method && strings.HasSuffix(name, message.Kind) {
				var err error
				resolved[key], err = (&jsonschema.Schema{Ref: "#/$defs/" + name, Defs: protocol.Defs}).Resolve(nil)
				check(t, err)
			}
		}
		if resolved[key] == nil {
			t.Fatalf("the protocol has no %s", key)
		}
		if err := resolved[key].Validate(message.Value); err != nil {
			t.Fatalf("%s\n%v", line, err)
		}
	}
}
