// Package foreign judges the hook events of other agents by Bridle's rules and
// hooks, and journals them. It never answers "allow": where it has no
// objection it says nothing, and the agent's own permissions decide.
//
// [Parse] reads an event, and [Agent.Judge] answers it. calls.go and patch.go turn
// the agent's tools into Bridle's, and result.go does the same for what they return.
package foreign

import "fmt"

// Agent is another agent, and what its hooks can do.
type Agent struct {
	// Name is as --as spells it, and Title as people do.
	Name, Title string
	// Settings is the file in a workspace that names its hooks.
	Settings string

	// prefix starts the IDs of its sessions.
	prefix string
	// events are those of its events that Bridle is installed for.
	events []string
	// canAmend says that a hook can ask, and change a call or a result, without allowing.
	canAmend bool
}

var (
	claudeCode = &Agent{
		Name: "claude-code", Title: "Claude Code", Settings: ".claude/settings.json", prefix: "claude-", canAmend: true,
		events: []string{sessionStart, prompt, preToolUse, postToolUse, toolFailure, stop, sessionEnd},
	}
	codex = &Agent{
		Name: "codex", Title: "Codex", Settings: ".codex/hooks.json", prefix: "codex-",
		events: []string{sessionStart, prompt, preToolUse, postToolUse, stop},
	}
	// passedOver are events that the agents have, and on which Bridle has no opinion.
	passedOver = []string{"Notification", "PermissionRequest", "PreCompact", "PostCompact", "SubagentStart", "SubagentStop"}
)

// Names returns what [Named] takes.
func Names() []string { return []string{claudeCode.Name, codex.Name} }

// Named returns an agent.
func Named(name string) (*Agent, error) {
	for _, a := range []*Agent{claudeCode, codex} {
		if a.Name == name {
			return a, nil
		}
	}
	return nil, fmt.Errorf("--as takes %s or %s, not %q", claudeCode.Name, codex.Name, name)
}
