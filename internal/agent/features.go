package agent

import (
	"slices"
	"sync"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/protect"
	"github.com/bridle/bridle/internal/confine/checkpoint"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/context/compact"
	"github.com/bridle/bridle/internal/context/knowledge"
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/context/prompt"
	"github.com/bridle/bridle/internal/context/provider"
	"github.com/bridle/bridle/internal/context/retrieval"
	"github.com/bridle/bridle/internal/context/skill"
	"github.com/bridle/bridle/internal/control/changes"
	"github.com/bridle/bridle/internal/control/goal"
	"github.com/bridle/bridle/internal/control/permissions"
	"github.com/bridle/bridle/internal/control/plan"
	"github.com/bridle/bridle/internal/control/question"
	"github.com/bridle/bridle/internal/control/settings"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule/cmdline"
	"github.com/bridle/bridle/internal/tools/files"
	"github.com/bridle/bridle/internal/tools/mcp"
	"github.com/bridle/bridle/internal/tools/network"
	"github.com/bridle/bridle/internal/tools/program"
	"github.com/bridle/bridle/internal/tools/shell"
)

// buildFeatures is the one list of what a session can do. Its order is that of the
// tools, the system text, the commands, and the work before each step. Tools that
// come for one turn follow the lasting ones, which so stay in a provider's prefix cache.
func (s *Session) buildFeatures() {
	p, a, r := s.Parts, s.agent, s.runtime
	person := question.Person{Answer: s.asker(), Log: p.Log}
	secrets := a.secrets()
	s.Memory = &memory.Session{Parts: p, Own: s.ownMemory(), Off: !s.remembers()}
	s.Changes = s.newWatcher()
	s.Ports = s.newPorts()
	s.network = &network.Network{Shell: p.Recipe.Shell, Workspace: p.Workspace, NewGate: s.newGate, Expected: s.expectsCommands}
	commands := shell.Options{
		Network: s.network, Ports: s.Ports, Env: p.Recipe.Shell.Env, Withheld: secrets, CacheDir: a.dirs.Commands(), Lasting: s.Changes.Lasting,
		Limits: process.Limits{Memory: int64(p.Recipe.Shell.Limits.Memory), Processes: p.Recipe.Shell.Limits.Processes},
	}
	s.Servers = &mcp.Servers{Recipe: p.Recipe, Options: mcp.Options{
		Rules: p.Rules, Shell: commands, CanAsk: len(s.opts.Approvers)+len(r.Approvers) > 0, OnChange: s.opts.OnToolsChange,
	}}
	s.Changer = permissions.Changer{Parts: p, Permissions: s.permissions, CheckRule: s.checkRule, UserRecipe: r.sources.User, Guests: a.Guests}
	s.features = []feature.Feature{
		prompt.Feature(p),
		s.Changes.Feature(),
		s.network.Feature(),
		shell.Feature(commands),
		{Tools: files.Tools(p.State)},
		goal.Feature(p),
		plan.Feature(p, person),
		compact.Feature(p, r.Strategies),
		{Tools: []*gate.Tool{a.programs.Tool(s.guests)}},
		question.Feature(person),
		s.Changer.Feature(),
		settings.Feature(p),
		knowledge.Feature(p, r.Dirs.Cache),
		s.Memory.Feature(),
		retrieval.Feature(p, r.indexes, r.recipes()),
		skill.Feature(p, s.skillSources()),
		taskFeature(a.Children, s.delegate),
		guestFeature(a.Guests, s.guests),
		s.Servers.Feature(),
		provider.Feature(p, s.guests, a.providers()),
	}
	s.toolbox.guests = map[*gate.Tool]*guest.Guest{}
	for _, f := range s.features {
		s.toolbox.tools = append(s.toolbox.tools, f.Tools...)
	}
}

// builtIn holds the names of the features' tools and commands, once readBuiltIn has run.
var builtIn struct {
	sync.Once
	tools    []string
	commands []feature.Command
}

// readBuiltIn builds the features of a blank session, only to read their names.
func readBuiltIn() {
	a := &Agent{Recipe: new(recipe.Recipe), programs: new(program.Engine)}
	a.root = a
	s := (&Runtime{Shared: new(Shared), Agent: a}).Preview()
	s.buildFeatures()
	for _, f := range s.features {
		builtIn.tools = append(builtIn.tools, f.Reserves...)
		builtIn.commands = append(builtIn.commands, f.Commands...)
	}
	for _, tool := range s.toolbox.tools {
		builtIn.tools = append(builtIn.tools, tool.Name())
	}
}

// BuiltInTools names every tool that Bridle itself can give a session.
func BuiltInTools() []string {
	builtIn.Do(readBuiltIn)
	return slices.Clone(builtIn.tools)
}

// BuiltInCommands describes the features' commands. [Session.Command] runs them.
func BuiltInCommands() []feature.Command {
	builtIn.Do(readBuiltIn)
	return slices.Clone(builtIn.commands)
}

// guestFeature has the guests' tools, and the sections of those with the prompt grant.
func guestFeature(guests []*guest.Guest, session *guest.Session) (f feature.Feature) {
	for _, g := range guests {
		f.Tools = append(f.Tools, session.Tools(g)...)
		if g.Grants.Prompt {
			for _, section := range g.Manifest.Sections {
				f.Sections = append(f.Sections, feature.Section{Name: g.Name + "/" + section.Name, Text: feature.Fixed(section.Text)})
			}
		}
	}
	return f
}

// newWatcher gives a sub-agent its parent's checkpoints, so that its changes belong to that one's turn.
func (s *Session) newWatcher() *changes.Watcher {
	w := &changes.Watcher{Parts: s.Parts, Checkpoints: s.root().checkpoints, NewGate: s.newGate}
	if s.parent != nil {
		w.Agent = s.ID()
	}
	w.Protects = func(c checkpoint.Change, text func(checkpoint.Version) string) (bool, string) {
		return protect.Observed(s.Workspace, protect.Change{
			Path: c.Path, Was: c.Before.Mode, Is: c.After.Mode, Existed: c.Before.Exists(), Exists: c.After.Exists(),
			Before: func() string { return text(c.Before) }, After: func() string { return text(c.After) },
		})
	}
	return w
}

func (s *Session) skillSources() skill.Sources {
	from := skill.Sources{Given: s.runtime.Skills[s.agent.Name], Recipe: s.Recipe.SkillDirs}
	if !s.Recipe.Context.Isolated {
		from.Workspace, from.User = true, s.runtime.userSkills
	}
	return from
}

// ownMemory is the one place that decides whose memory a session has.
func (s *Session) ownMemory() memory.Memory {
	start := s.State.Start()
	owner := s.root().Recipe.Memory.For(event.Owner{Tenant: start.Tenant, Principal: start.Principal}, start.Workspace)
	isolated := ""
	for at := s; at != nil; at = at.parent {
		if at.Recipe.Context.Isolated {
			isolated = at.ID()
		}
		// Whoever takes up another's session reads neither's memory into it.
		if p := at.opts.Principal; p != "" && p != start.Principal {
			owner.Principal, isolated = p, at.ID()
		}
	}
	if isolated != "" {
		owner.Scope = recipe.SessionScope + isolated
	}
	return memory.Memory{Database: s.runtime.Memory, Owner: owner}
}

func (s *Session) remembers() bool {
	return !s.Recipe.Memory.Off && (s.parent == nil || s.parent.remembers())
}

// expectsCommands reports whether a session is likely to run confined commands. A server has too many sessions to guess.
func (s *Session) expectsCommands() bool {
	rules := s.Rules()
	return s.parent == nil && s.opts.Tenant == "" && !s.runtime.opts.NoPorts && cmdline.Intended(rules, false) == cmdline.Sandboxed &&
		rules.JudgeAny("shell", nil).Verdict != event.Deny
}
