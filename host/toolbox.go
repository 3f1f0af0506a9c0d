package host

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/tools/files"
	"github.com/bridle/bridle/internal/tools/mcp"
	"github.com/bridle/bridle/internal/tools/shell"
)

// toolbox holds a session's tools, and the processes behind them. Its lists
// are replaced, never changed, so a snapshot can keep them.
type toolbox struct {
	shell *shell.Shell

	mu      sync.Mutex
	tools   []*gate.Tool
	servers []*mcp.Server
	removed []string
}

// openToolbox starts the session's MCP servers, which connect in the background.
func (s *Session) openToolbox() error {
	s.toolbox.shell = shell.Open(s.agent.Shell())
	s.toolbox.tools = slices.Concat(s.toolbox.shell.Tools(), files.Tools(s.state), s.agent.Tools, s.retrievalTools(), []*gate.Tool{questionTool}, s.knowledgeTools())
	if s.remembers() {
		s.toolbox.tools = append(s.toolbox.tools, rememberTool)
	}
	if len(s.agent.Children) > 0 {
		s.toolbox.tools = append(s.toolbox.tools, s.taskTool())
	}
	for _, spec := range s.agent.Recipe.Servers {
		server, err := s.startServer(spec)
		if err != nil {
			return errors.Join(fmt.Errorf("%s: %w", spec.Origin, err), s.toolbox.close())
		}
		s.toolbox.servers = append(s.toolbox.servers, server)
	}
	return nil
}

func (b *toolbox) contents() ([]*gate.Tool, []*mcp.Server) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clip(b.tools), b.servers
}

// inherit gives a sub-agent the tools that its parent got from servers and from
// the application, and takes away those that were taken from the parent.
// Its jobs stop with the parent's.
func (b *toolbox) inherit(parent *toolbox, offered []*gate.Tool) {
	parent.shell.Adopt(b.shell)
	parent.mu.Lock()
	b.removed = parent.removed
	parent.mu.Unlock()
	b.tools = slices.DeleteFunc(b.tools, func(t *gate.Tool) bool { return slices.Contains(b.removed, t.Spec().Name) })
	for _, tool := range offered {
		server, served := strings.CutPrefix(tool.Guest, "mcp:")
		if served && serverIndex(b.servers, server) >= 0 {
			continue // the application gave the parent a server of the same name
		}
		if tool.Guest != "" && agent.CheckName(b.tools, tool.Spec().Name) == nil {
			b.tools = append(b.tools, tool)
		}
	}
}

func (b *toolbox) close() error {
	errs := make([]error, len(b.servers))
	var closing sync.WaitGroup
	for i, server := range b.servers {
		closing.Go(func() { errs[i] = server.Close() })
	}
	closing.Wait()
	return errors.Join(append(errs, b.shell.Close())...)
}

// AddTool offers one more tool, under its own name, from the next turn on. It
// lasts until the session is closed. A name that is taken is an error.
func (s *Session) AddTool(tool Tool) error {
	given := Component{Tools: []Tool{tool}}
	if err := given.check(); err != nil {
		return err
	}
	loader := guest.Loader{Components: map[string]guest.Handlers{"tool": given.handlers()}}
	g, err := loader.Load(s.life, recipe.Guest{Name: tool.Name, Component: "tool", Origin: "AddTool"})
	if err != nil {
		return err
	}
	b := &s.toolbox
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := agent.CheckName(b.tools, tool.Name); err != nil {
		return err
	}
	b.tools = slices.Concat(b.tools, g.Tools)
	return nil
}

// RemoveTool withdraws a tool, unless it is an MCP server's, from the next turn on.
func (s *Session) RemoveTool(name string) error {
	b := &s.toolbox
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.IndexFunc(b.tools, func(t *gate.Tool) bool { return t.Spec().Name == name })
	if i < 0 {
		return fmt.Errorf("there is no tool %q", name)
	}
	b.tools, b.removed = slices.Concat(b.tools[:i], b.tools[i+1:]), append(slices.Clip(b.removed), name)
	return nil
}
