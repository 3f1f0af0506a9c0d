package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
)

// toolbox holds the tools that every turn of a session gets: those of its features,
// as the application has changed them. Its lists are replaced, never changed, so a
// turn can keep them.
type toolbox struct {
	mu    sync.Mutex
	tools []*gate.Tool
	// For sub-agents, removed names the tools that were withdrawn, and guests holds
	// the guest behind each tool that was ever added.
	removed []string
	guests  map[*gate.Tool]*guest.Guest
}

func (b *toolbox) list() []*gate.Tool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clip(b.tools)
}

// AddTool offers the one tool of a Go guest, under the given name, from the next turn on.
func (s *Session) AddTool(name string, code guest.Handlers) error {
	loader := guest.Loader{Components: map[string]guest.Handlers{"tool": code}}
	g, err := loader.Load(s.life, recipe.Guest{Name: name, Component: "tool", Origin: "AddTool"})
	if err != nil {
		return err
	}
	return s.addTool(s.guests.Tools(g)[0], g)
}

// addTool offers a tool unless its name is taken. That of an MCP server has no guest.
func (s *Session) addTool(tool *gate.Tool, g *guest.Guest) error {
	b := &s.toolbox
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := checkName(b.tools, tool.Name()); err != nil {
		return err
	}
	b.tools, b.guests[tool] = append(slices.Clip(b.tools), tool), g
	return nil
}

// RemoveTool withdraws a tool, unless it is an MCP server's, from the next turn on.
func (s *Session) RemoveTool(name string) error {
	b := &s.toolbox
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.IndexFunc(b.tools, func(tool *gate.Tool) bool { return tool.Name() == name })
	if i < 0 {
		return fmt.Errorf("there is no tool %q", name)
	}
	b.tools = slices.Concat(b.tools[:i], b.tools[i+1:])
	b.removed = append(slices.Clip(b.removed), name)
	return nil
}

// inheritTools gives a sub-agent those of the offered tools that its parent got from
// servers and from the application, and takes away those that the parent has lost.
func (s *Session) inheritTools(offered []*gate.Tool) {
	parent := &s.parent.toolbox
	parent.mu.Lock()
	defer parent.mu.Unlock()
	s.toolbox.removed = parent.removed
	s.toolbox.tools = slices.DeleteFunc(s.toolbox.tools, func(tool *gate.Tool) bool { return slices.Contains(parent.removed, tool.Name()) })
	for _, tool := range offered {
		server, served := strings.CutPrefix(tool.Guest, "mcp:")
		// Where a name is taken, the sub-agent keeps its own tool.
		if g := parent.guests[tool]; g != nil {
			_ = s.addTool(s.guests.Tools(g)[0], g)
		} else if served && !s.Servers.Has(server) {
			_ = s.addTool(tool, nil)
		}
	}
}

// RemoveServer withdraws an MCP server's tools from the next turn on, and stops it.
// A running turn keeps the server, which then stops in the background.
func (s *Session) RemoveServer(name string) error {
	return s.Do(s.life, func(context.Context) error {
		server, err := s.Servers.Remove(name)
		if err != nil {
			return err
		}
		select {
		case s.turnSlot <- struct{}{}:
			<-s.turnSlot
			return server.Close()
		default:
		}
		s.busy.Go(func() {
			s.turnSlot <- struct{}{}
			<-s.turnSlot
			_ = server.Close() // nobody is left to tell
		})
		return nil
	})
}
