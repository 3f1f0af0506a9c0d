package host

import (
	"context"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/context/prompt"
	"github.com/bridle/bridle/internal/context/skill"
	"github.com/bridle/bridle/internal/gate"
)

// snapshot is the tools and skills that there were at one moment. A turn keeps
// its own to the end.
type snapshot struct {
	tools    []*gate.Tool
	shelf    *skill.Shelf
	warnings []event.Notice
}

// survey takes a snapshot. It waits for MCP servers to start.
func (s *Session) survey(ctx context.Context) snapshot {
	var snap snapshot
	warn := func(source string, texts ...string) {
		for _, text := range texts {
			snap.warnings = append(snap.warnings, event.Notice{Source: source, Text: text})
		}
	}
	tools, servers := s.toolbox.contents()
	for _, server := range servers {
		more, warnings := server.Tools(ctx)
		tools = append(tools, more...)
		warn("mcp:"+server.Name(), warnings...)
	}
	if len(servers) > 0 {
		// Only now can a rule about a server's tool be found to be misspelt.
		if _, err := s.agent.CheckRules(tools); err != nil {
			warn("recipe", err.Error())
		}
	}
	if w := s.workspace; w.None {
		warn("workspace", w.Root+" is the home folder or above it, so there is no workspace: each read and write asks, "+
			"and commands see none of your files. Start Bridle in a project's folder.")
	}
	skills, warnings := s.skillSources().Find(s.rules())
	warn("skills", warnings...)
	if snap.shelf = (&skill.Shelf{Skills: skills, State: s.state, Hooks: s.hooks, Log: s.log}); len(skills) > 0 {
		tools = append(tools, snap.shelf.Tool())
	}
	if s.state.Controls().Planning {
		tools = append(tools, planTool)
	}
	if s.state.Controls().Goal != "" {
		tools = append(tools, goalTool)
	}
	snap.tools = tools
	return snap
}

// snapshot surveys the session and journals what is new among the warnings.
func (s *Session) snapshot(ctx context.Context) snapshot {
	snap := s.survey(ctx)
	for _, warning := range snap.warnings {
		s.warnOnce(warning)
	}
	return snap
}

// warnOnce journals a warning, unless the session or one of its kin has had it.
func (s *Session) warnOnce(warning event.Notice) {
	if _, given := s.root().warned.LoadOrStore(warning, true); !given {
		_ = s.log.Append(warning) // the next append reports a failure
	}
}

// listings name the skills and the sub-agents for the system text, where the
// model is offered the tool that leads to them.
func (s *Session) listings(snap snapshot) (sections []prompt.Section) {
	offered := func(name string) bool {
		return slices.ContainsFunc(snap.tools, func(t *gate.Tool) bool { return t.Name() == name && t.Judge(s.rules()).Verdict != event.Deny })
	}
	if offered(skill.ToolName) {
		sections = snap.shelf.Sections()
	}
	if offered(taskSpec.Name) {
		sections = append(sections, s.agentSections()...)
	}
	return sections
}
