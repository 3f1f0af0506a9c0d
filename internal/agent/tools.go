package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/control/question"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/tools/files"
)

// Approver decides on a call of a session, or of one of its sub-agents.
type Approver func(context.Context, *Session, gate.Question) (event.Approval, error)

// Asker puts the questions of a session, or of one of its sub-agents, to a person.
type Asker func(ctx context.Context, s *Session, plan string, questions []question.Question) ([]question.Answer, error)

// asker returns nil if nobody is there.
func (s *Session) asker() func(context.Context, string, []question.Question) ([]question.Answer, error) {
	if s.opts.Asker == nil {
		return nil
	}
	return func(ctx context.Context, plan string, questions []question.Question) ([]question.Answer, error) {
		return s.opts.Asker(ctx, s, plan, questions)
	}
}

// newGate returns a gate to the tools in the toolbox.
func (s *Session) newGate() gate.Gate {
	g := gate.Gate{Tools: s.toolbox.list(), Rules: s.Rules, Hooks: s.Hooks, Budget: s.Model.Budget.Call, Log: s.Log, OnProgress: s.opts.OnProgress}
	if s.Changes.Checkpoints != nil {
		g.Watcher = s.Changes
	}
	for _, approve := range slices.Concat(s.opts.Approvers, s.runtime.Approvers) {
		g.Approvers = append(g.Approvers, func(ctx context.Context, q gate.Question) (event.Approval, error) { return approve(ctx, s, q) })
	}
	if s.opts.OnFileChange != nil {
		g.OnEffect = func(call, tool string, args []byte) {
			if change := files.Preview(s.Workspace, tool, args); change != nil {
				s.opts.OnFileChange(s.ID(), call, *change)
			}
		}
	}
	return g
}

// survey returns the features and their tools as they are now. It waits for MCP servers to start.
func (s *Session) survey(ctx context.Context) *feature.Turn {
	turn := feature.NewTurn(ctx, s.features, s.newGate())
	warn := func(source, text string) {
		turn.Warnings = append(turn.Warnings, event.Notice{Source: source, Text: text})
	}
	if s.Servers.Any() {
		// Only now can a rule about a server's tool be found to be misspelt.
		if _, err := s.Recipe.CheckRules(s.agent.toolNames(turn.Gate.Tools)); err != nil {
			warn("recipe", err.Error())
		}
	}
	if w := s.Workspace; w.None {
		warn("workspace", w.Root+" is the home folder or above it, so there is no workspace: each read and write asks, "+
			"commands see none of your files, and nothing can be undone. Start Bridle in a project's folder.")
	}
	return turn
}

// NewTurn surveys the session, and journals what is new among the warnings.
func (s *Session) NewTurn(ctx context.Context) *feature.Turn {
	s.Servers.Await(ctx)
	turn := s.survey(ctx)
	for _, warning := range turn.Warnings {
		s.warnOnce(warning)
	}
	return turn
}

func (s *Session) checkRule(ctx context.Context, r rule.Rule) error {
	var tools []*gate.Tool
	// A rule on a host may be the answer that a server's start is waiting for.
	if !slices.Contains(rule.EffectNames, r.Tool) {
		tools = s.survey(ctx).Gate.Tools
	}
	_, err := s.agent.CheckRule(r, tools)
	return err
}

// CallTool takes an application's call through the gate. Within a call of the session's
// or of a sub-agent's, it uses that call's gate. If onProgress is set, it takes the
// place of the session's.
func (s *Session) CallTool(ctx context.Context, call gate.Call, onProgress func(string)) (result event.ToolResult, err error) {
	err = s.Do(ctx, func(ctx context.Context) error {
		var g gate.Gate
		if len(gate.Enclosing(ctx, s.Log)) > 0 {
			g = *gate.Current(ctx).Gate
		} else {
			bounded, cancel := s.Model.Budget.Deadline(ctx)
			defer cancel()
			ctx, g = bounded, *s.NewTurn(bounded).Gate
		}
		if onProgress != nil {
			g.OnProgress = func(_, text string) { onProgress(text) }
		}
		results, err := g.Do(ctx, call)
		if err := cmp.Or(err, g.Log.Sync()); err != nil {
			return err
		}
		result = results[0]
		return nil
	})
	return result, err
}

// Escapes reports whether effects go beyond the workspace or the OS sandbox
// without the rules' leave, or touch what a built-in rule guards.
func (s *Session) Escapes(effects []abi.Effect) bool {
	rules := s.Rules()
	guarded := rule.NewSet(s.Workspace, rules.Preset, rules.External, s.agent.Protections(s.Workspace, rules.Preset))
	return slices.ContainsFunc(effects, func(e abi.Effect) bool {
		_, guards := guarded.Match(e)
		return guards || rule.Leaves(e) && rules.JudgeEffect(e).Verdict != event.Allow
	})
}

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
