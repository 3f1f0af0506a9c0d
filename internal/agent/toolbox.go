package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/recipe"
)

// toolbox holds an application's changes to a session's tools. Its lists are
// replaced, never changed, so a turn can keep them.
type toolbox struct {
	mu sync.Mutex
	// added are the tools beside those of the features, and removed names those of
	// the features that are withdrawn.
	added   []*gate.Tool
	removed []string
	// guests holds the guest behind each tool that was ever added, for sub-agents.
	guests map[*gate.Tool]*guest.Guest
}

func (b *toolbox) feature() feature.Feature {
	return feature.Feature{ForTurn: func(context.Context) feature.Feature {
		b.mu.Lock()
		defer b.mu.Unlock()
		return feature.Feature{Tools: b.added}
	}}
}

func (b *toolbox) withoutRemoved(features []feature.Feature) []feature.Feature {
	b.mu.Lock()
	defer b.mu.Unlock()
	features = slices.Clone(features)
	for i, f := range features {
		features[i].Tools = slices.DeleteFunc(slices.Clone(f.Tools), b.isRemoved)
	}
	return features
}

func (b *toolbox) isRemoved(tool *gate.Tool) bool { return slices.Contains(b.removed, tool.Name()) }

// lastingTools returns the tools that every turn gets. The caller holds the toolbox's lock.
func (s *Session) lastingTools() (tools []*gate.Tool) {
	for _, f := range s.features {
		tools = append(tools, f.Tools...)
	}
	return append(slices.DeleteFunc(tools, s.toolbox.isRemoved), s.toolbox.added...)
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
	if err := checkName(s.lastingTools(), tool.Name()); err != nil {
		return err
	}
	if b.guests == nil {
		b.guests = map[*gate.Tool]*guest.Guest{}
	}
	b.added, b.guests[tool] = append(slices.Clip(b.added), tool), g
	return nil
}

// RemoveTool withdraws a tool, unless it is an MCP server's, from the next turn on.
func (s *Session) RemoveTool(name string) error {
	b := &s.toolbox
	b.mu.Lock()
	defer b.mu.Unlock()
	named := func(tool *gate.Tool) bool { return tool.Name() == name }
	if !slices.ContainsFunc(s.lastingTools(), named) {
		return fmt.Errorf("there is no tool %q", name)
	}
	b.added = slices.DeleteFunc(slices.Clone(b.added), named)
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
