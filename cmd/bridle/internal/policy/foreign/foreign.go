// Package foreign judges the hook events of other agents by Bridle's rules and
// hooks, and journals them. It never answers "allow": where it has no
// objection it says nothing, and the agent's own permissions decide.
//
// [Parse] reads an event, and [Agent.Judge] answers it. calls.go and patch.go turn
// the agent's tools into Bridle's, and result.go does the same for what they return.
package foreign

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/bridle/bridle/internal/text/plainjson"
)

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

// Install returns the JSON of the agent's settings that has it run a command for
// each event. The command gives up by itself after timeout.
func (a *Agent) Install(command []string, timeout time.Duration) ([]byte, error) {
	// An agent that gives up first lets the call through.
	const margin = 10 * time.Second
	var words []string
	for _, word := range command {
		quoted, err := syntax.Quote(word, syntax.LangPOSIX)
		if err != nil {
			return nil, err
		}
		words = append(words, quoted)
	}
	hooks := object{}
	for _, name := range a.events {
		line := strings.Join(words, " ")
		entry := object{"type": "command", "command": line, "timeout": int((timeout + margin).Seconds())}
		if name == prompt || name == preToolUse || name == postToolUse {
			// These block even if Bridle is missing or killed.
			entry["command"] = line + " || exit 2"
			if a == claudeCode {
				entry["onFailure"] = "block"
			}
		}
		hooks[name] = []object{{"hooks": []object{entry}}}
	}
	var text bytes.Buffer
	err := json.Indent(&text, plainjson.Must(object{"hooks": hooks}), "", "  ")
	return append(text.Bytes(), '\n'), err
}
