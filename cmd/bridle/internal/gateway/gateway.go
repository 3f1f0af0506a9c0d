// Package gateway offers a session's guest tools and MCP servers to an MCP
// client. It decides nothing: each call is the session's, and passes its gate.
// Start at [Serve].
package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/version"
	"github.com/bridle/bridle/internal/tools/mcp"
)

// lastVersion is the last version of the protocol in which a server can put a
// question to the client while a call waits.
const lastVersion = "2025-11-25"

type gateway struct {
	session *host.Session
	server  *sdk.Server
	log     *render.Printer
	// client is nil until its first call.
	client atomic.Pointer[sdk.ServerSession]

	// listing is held while the session is asked for its tools.
	listing sync.Mutex
	mu      sync.Mutex
	// tools are those that the client may name, the denied ones too.
	tools map[string]host.ToolInfo
}

// Serve runs one session in the working folder, for the client at the other end
// of in and out, until that leaves or ctx ends. Its servers are gone by then.
// log gets what the client is not told: the session's ID, warnings and guests' logs.
func Serve(ctx context.Context, h *host.Host, in io.ReadCloser, out io.WriteCloser, log *render.Printer) (err error) {
	changed := make(chan struct{}, 1)
	g := &gateway{log: log}
	g.session, err = h.NewSession(ctx, host.SessionOptions{
		Dir: ".", Approvers: []host.Approver{g.elicit},
		OnLog: func(guest, text string) { log.Note("%s: %s", guest, text) },
		OnEvent: func(e event.Event) {
			if notice, ok := e.Data.(event.Notice); ok {
				log.Warn(notice.Source + ": " + notice.Text)
			}
		},
		OnToolsChange: func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		},
	})
	if err != nil {
		return err
	}
	log.Note("session %s", g.session.ID())
	g.server = sdk.NewServer(&sdk.Implementation{Name: "bridle", Version: version.String()}, &sdk.ServerOptions{
		Capabilities:              &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}},
		SupportedProtocolVersions: slices.DeleteFunc(sdk.SupportedProtocolVersions(), func(v string) bool { return v > lastVersion }),
	})
	g.server.AddReceivingMiddleware(g.route)

	life, end := context.WithCancel(ctx)
	var closed error
	var working sync.WaitGroup
	working.Go(func() { g.follow(life, changed) })
	working.Go(func() {
		<-life.Done()
		closed = g.session.Close() // which ends the calls that the server waits for
	})
	err = g.server.Run(life, &sdk.IOTransport{Reader: in, Writer: out})
	end()
	working.Wait()
	switch {
	case err == nil || ctx.Err() != nil:
	case strings.Contains(err.Error(), "maximum line length"): // the SDK exports no error for it
		err = fmt.Errorf("the MCP client sent a message of over %d MiB; pass large data in a file", sdk.DefaultMaxLineLength>>20)
	default:
		err = fmt.Errorf("the connection to the MCP client failed: %w", err)
	}
	return errors.Join(err, closed)
}

// route asks the session for its tools only once the client does, so that a slow
// server does not hold up the handshake.
func (g *gateway) route(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		call, isCall := req.(*sdk.CallToolRequest)
		if method == "tools/list" || isCall && !g.has(call.Params.Name) {
			if err := g.refresh(ctx); err != nil {
				return nil, err
			}
		}
		if isCall && g.has(call.Params.Name) {
			// Also for a tool that is denied, so that the journal has the attempt.
			return g.call(ctx, call)
		}
		return next(ctx, method, req)
	}
}

func (g *gateway) call(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	g.client.Store(req.Session)
	result, err := g.session.CallTool(ctx, host.Call{
		Tool: req.Params.Name, Args: req.Params.Arguments, OnProgress: progress(ctx, req),
	})
	if err != nil {
		result = event.ToolResult{IsError: true, Content: "The call was stopped, and may or may not have taken effect: " + err.Error()}
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: result.Content}}, IsError: result.IsError}, nil
}

// progress passes reports on, if the client wants them. It numbers them itself:
// the number must grow, and nested calls each count from the start.
func progress(ctx context.Context, req *sdk.CallToolRequest) func(text string) {
	report := sdk.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken()}
	if report.ProgressToken == nil {
		return nil
	}
	var mu sync.Mutex
	return func(text string) {
		mu.Lock()
		defer mu.Unlock()
		report.Progress++
		report.Message = text
		_ = req.Session.NotifyProgress(ctx, &report) // a lost client ends the call anyway
	}
}

// maxNesting ends a chain of gateways whose set-ups all differ.
const maxNesting = 4

// Enter marks the process, for the servers that it starts, as the gateway of a
// set-up: the paths that decide its recipe. It fails if the process already runs
// under that gateway, which would go on starting itself for ever.
func Enter(setup ...string) error {
	sum := sha256.Sum256([]byte(strings.Join(setup, "\x00")))
	own := fmt.Sprintf("%x", sum[:6])
	above := strings.Fields(os.Getenv(mcp.GatewaysVariable))
	switch {
	case slices.Contains(above, own):
		return errors.New("this gateway is an [[mcp]] server of its own recipe; remove that entry, or give it another --recipe")
	case len(above) >= maxNesting:
		return fmt.Errorf("gateways are nested more than %d deep; list their servers in one recipe", maxNesting)
	}
	return os.Setenv(mcp.GatewaysVariable, strings.Join(append(above, own), " "))
}

// ownSource is the source of Bridle's own tools, which a client is not offered.
const ownSource = "built in"

// follow refreshes the tools when a server changes them, at a pace that no
// server can force.
func (g *gateway) follow(ctx context.Context, changed <-chan struct{}) {
	const pause = 250 * time.Millisecond
	for ctx.Err() == nil {
		select {
		case <-changed:
			_ = g.refresh(ctx) // the client's next request meets the same failure
		case <-ctx.Done():
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (g *gateway) has(name string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, ok := g.tools[name]
	return ok
}

// refresh makes the server's list that of the session. The server tells the
// client if that changes anything.
func (g *gateway) refresh(ctx context.Context) error {
	g.listing.Lock()
	defer g.listing.Unlock()
	listed, err := g.session.Tools(ctx)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	before := g.tools
	g.tools = map[string]host.ToolInfo{}
	for _, tool := range listed {
		if tool.Source == ownSource {
			continue
		}
		g.tools[tool.Name] = tool
		if reflect.DeepEqual(tool, before[tool.Name]) {
			continue
		}
		if tool.Finding.Verdict == event.Deny {
			g.server.RemoveTools(tool.Name)
		} else if err := g.offer(tool); err != nil {
			g.server.RemoveTools(tool.Name)
			g.log.Warn(fmt.Sprintf("%s: the tool %s is not offered: %v", tool.Source, tool.Name, err))
		}
	}
	for name := range before {
		if _, kept := g.tools[name]; !kept {
			g.server.RemoveTools(name)
		}
	}
	return nil
}

func (g *gateway) offer(tool host.ToolInfo) (err error) {
	schema, err := strictSchema(tool.InputSchema)
	if err != nil {
		return err
	}
	// The SDK panics on a schema that it dislikes, before it changes anything.
	defer func() {
		if dislike := recover(); dislike != nil {
			err = fmt.Errorf("%v", dislike)
		}
	}()
	g.server.AddTool(&sdk.Tool{Name: tool.Name, Description: tool.Description, InputSchema: schema}, g.call)
	return nil
}

// strictSchema spells a schema as MCP wants it: the type is "object" alone, and
// no property is a bare boolean. Clients refuse a whole list for one that is not.
func strictSchema(schema json.RawMessage) (json.RawMessage, error) {
	var root, properties map[string]json.RawMessage
	if err := json.Unmarshal(schema, &root); err != nil {
		return nil, err
	}
	err := json.Unmarshal(root["properties"], &properties)
	if err != nil {
		return nil, err
	}
	respelt := false
	for name, property := range properties {
		if long, ok := map[string]string{"true": "{}", "null": "{}", "false": `{"not":{}}`}[string(property)]; ok {
			properties[name], respelt = json.RawMessage(long), true
		}
	}
	if respelt { // else they keep their order
		root["properties"], err = json.Marshal(properties)
		if err != nil {
			return nil, err
		}
	}
	if string(root["required"]) == "null" {
		delete(root, "required")
	}
	root["type"] = json.RawMessage(`"object"`)
	return json.Marshal(root)
}
