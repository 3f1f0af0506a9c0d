package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/tools/mcp"
)

// MCPServer describes an MCP server. It has a Command or a URL. Unlike in a recipe,
// every value is used as it is: ${NAME} stands for nothing.
//
// A server runs outside the sandbox. The gate governs its calls, not what it does.
type MCPServer struct {
	// Name becomes part of its tools' names, mcp__NAME__TOOL. It has up to 40
	// letters, digits, - and single _, with a letter or digit at each end.
	Name string
	// Command is a program and its arguments. It starts in the workspace's root.
	Command []string
	// Env holds the command's variables, beside PATH, HOME and the locale.
	Env map[string]string
	// URL is a streamable HTTP endpoint, and Headers go with each request to it.
	URL     string
	Headers map[string]string
	// Timeout bounds a call, by default to two minutes, and StartTimeout the
	// start, by default to 30 seconds.
	Timeout, StartTimeout time.Duration
}

func (s MCPServer) spec() recipe.Server {
	spec := recipe.Server{
		Name: s.Name, Command: slices.Clone(s.Command), URL: s.URL, Headers: maps.Clone(s.Headers),
		Timeout: s.Timeout, StartTimeout: s.StartTimeout, Literal: true, Origin: "AddMCPServer",
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		spec.Env = append(spec.Env, name+"="+s.Env[name])
	}
	return spec
}

// startServer is the only way to start a server, a recipe's or an application's.
// It returns at once; the server connects in the background.
func (s *Session) startServer(spec recipe.Server) (*mcp.Server, error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	if err := s.agent.Recipe.Policies.PermitServer(spec, os.Getenv); err != nil {
		return nil, err
	}
	return mcp.Start(spec, mcp.Options{Dir: s.workspace.Root, Withheld: s.agent.Secrets(), OnChange: s.opts.OnToolsChange}), nil
}

// AddMCPServer starts an MCP server, waits until it is ready, and offers its tools
// from the next turn on. If it fails, nothing is left running. The server lasts
// until the session is closed; a resumed session must be given it again.
func (s *Session) AddMCPServer(ctx context.Context, server MCPServer) error {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	_, servers := s.toolbox.contents()
	if err := checkServerName(servers, server.Name); err != nil {
		return err
	}
	started, err := s.startServer(server.spec())
	if err != nil {
		return err
	}
	if err = started.Started(ctx); err == nil {
		err = s.toolbox.addServer(started)
	}
	if err != nil {
		return errors.Join(err, started.Close())
	}
	return nil
}

// RemoveMCPServer withdraws an MCP server's tools from the next turn on, and stops
// it. A running turn keeps the server, which then stops in the background.
func (s *Session) RemoveMCPServer(name string) error {
	ctx, leave, err := s.enter(s.life)
	if err != nil {
		return err
	}
	server, err := s.toolbox.takeServer(name)
	if err != nil {
		leave()
		return err
	}
	select {
	case s.turn <- struct{}{}:
		<-s.turn
		defer leave()
		return server.Close()
	default:
	}
	go func() {
		defer leave()
		select {
		case s.turn <- struct{}{}:
			<-s.turn
		case <-ctx.Done():
		}
		_ = server.Close() // nobody is left to tell
	}()
	return nil
}

func (b *toolbox) addServer(server *mcp.Server) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := checkServerName(b.servers, server.Name()); err != nil {
		return err
	}
	b.servers = append(slices.Clip(b.servers), server)
	return nil
}

func (b *toolbox) takeServer(name string) (*mcp.Server, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := serverIndex(b.servers, name)
	if i < 0 {
		return nil, fmt.Errorf("there is no MCP server %q", name)
	}
	server := b.servers[i]
	b.servers = slices.Concat(b.servers[:i], b.servers[i+1:])
	return server, nil
}

func checkServerName(servers []*mcp.Server, name string) error {
	if serverIndex(servers, name) >= 0 {
		return fmt.Errorf("there is already an MCP server %q; remove it or choose another name", name)
	}
	return nil
}

func serverIndex(servers []*mcp.Server, name string) int {
	return slices.IndexFunc(servers, func(server *mcp.Server) bool { return server.Name() == name })
}
