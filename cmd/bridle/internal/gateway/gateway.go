// Package gateway offers a session's guest tools and MCP servers to an MCP
// client. It decides nothing: each call is the session's, and passes its gate.
// Start at [Serve].
package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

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
		Dir: ".", Approvers: []host.Approver{elicit},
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
	result, err := g.session.CallTool(context.WithValue(ctx, clientKey{}, req.Session), host.Call{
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
