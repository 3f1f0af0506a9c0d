package acp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/base/lazy"
)

// addServers starts the editor's MCP servers in the background. The first prompt
// waits for them. One that fails costs only its own tools.
func (s *session) addServers(ctx context.Context, servers []sdk.McpServer) {
	s.turn <- struct{}{}
	var starting sync.WaitGroup
	for _, given := range servers {
		starting.Go(func() {
			server, err := serverOf(given)
			if err == nil {
				err = s.AddMCPServer(ctx, server)
			}
			if err != nil && !errors.Is(err, host.ErrClosed) {
				s.thread.warn(fmt.Sprintf("a server of the editor's is left out: %v", err))
			}
		})
	}
	go func() {
		starting.Wait()
		<-s.turn
	}()
}

func serverOf(given sdk.McpServer) (host.MCPServer, error) {
	server := host.MCPServer{Env: map[string]string{}, Headers: map[string]string{}}
	switch {
	case given.Stdio != nil:
		server.Name, server.Command = ServerName(given.Stdio.Name), append([]string{given.Stdio.Command}, given.Stdio.Args...)
		for _, variable := range given.Stdio.Env {
			server.Env[variable.Name] = variable.Value
		}
	case given.Http != nil:
		server.Name, server.URL = ServerName(given.Http.Name), given.Http.Url
		for _, header := range given.Http.Headers {
			server.Headers[header.Name] = header.Value
		}
	default:
		return server, errors.New("only a command or streamable HTTP can carry MCP")
	}
	return server, nil
}

var unfitForName = lazy.Regexp(`[^A-Za-z0-9-]+`)

// ServerName makes another program's label for a server, such as "My Docs", fit
// to be part of a tool's name. The servers of .mcp.json are named in the same way,
// so that one rule binds a server however it arrives.
func ServerName(label string) string {
	const longest = 40
	name := strings.Trim(unfitForName().ReplaceAllString(label, "_"), "_-")
	return strings.TrimRight(name[:min(len(name), longest)], "_-")
}
