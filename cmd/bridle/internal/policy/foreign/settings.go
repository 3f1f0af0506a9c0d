package foreign

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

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
	err := json.Indent(&text, encode(object{"hooks": hooks}), "", "  ")
	return append(text.Bytes(), '\n'), err
}
