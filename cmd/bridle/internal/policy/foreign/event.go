package foreign

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/internal/text/plainjson"
)

// The agents' events.
const (
	sessionStart = "SessionStart"
	prompt       = "UserPromptSubmit"
	preToolUse   = "PreToolUse"
	postToolUse  = "PostToolUse"
	toolFailure  = "PostToolUseFailure"
	stop         = "Stop"
	sessionEnd   = "SessionEnd"
)

// object is a JSON object of the agent's, with its numbers as they were written.
type object = map[string]any

// Event is what an agent gives a hook on standard input.
type Event struct {
	Name    string `json:"hook_event_name"`
	Session string `json:"session_id"`
	Cwd     string `json:"cwd"`

	Tool     string `json:"tool_name"`
	CallID   string `json:"tool_use_id"`
	Input    object `json:"tool_input"`
	Response any    `json:"tool_response"`
	Error    string `json:"error"`

	Prompt *string `json:"prompt"`
	Answer string  `json:"last_assistant_message"`
}

// Parse reads an event. It returns nil for one on which Bridle has no opinion.
func Parse(input []byte) (*Event, error) {
	var e Event
	if !json.Valid(input) {
		return nil, errors.New("standard input is not one JSON object; this command is for an agent to run as its hook")
	}
	if err := decode(input, &e); err != nil {
		return nil, fmt.Errorf("standard input is not a hook event: %w", err)
	}
	ofTool := e.Name == preToolUse || e.Name == postToolUse || e.Name == toolFailure
	switch {
	case slices.Contains(passedOver, e.Name):
		return nil, nil
	case !slices.Contains(claudeCode.events, e.Name):
		return nil, fmt.Errorf("hook_event_name is %.80q, which Bridle does not know; --print-settings shows the events to install it for", e.Name)
	case e.Session == "":
		return nil, errors.New("the event has no session_id")
	case !filepath.IsAbs(e.Cwd):
		return nil, errors.New("the event has no absolute cwd")
	case ofTool && (e.Tool == "" || e.Input == nil):
		return nil, errors.New("the event has no tool_name or no tool_input")
	case e.Name == prompt && e.Prompt == nil:
		return nil, errors.New("the event has no prompt")
	}
	return &e, nil
}

func decode[T any](data []byte, into *T) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode(into)
}

// Answer is the reply to an event. The zero value is no objection.
type Answer struct {
	// Block, unless it is empty, goes to standard error, with status 2.
	Block string
	// Output goes to standard output.
	Output []byte
}

func specific(event string, fields object) []byte {
	fields["hookEventName"] = event
	return plainjson.Must(object{"hookSpecificOutput": fields})
}

// tell shows the user a message, and blocks nothing.
func tell(message string) Answer {
	return Answer{Output: plainjson.Must(object{"systemMessage": message})}
}

// Failure answers an input that Bridle could not judge. That blocks, but for the
// end of a turn that has been refused once already: the model cannot mend the
// fault, and would be sent back for ever. The agent may be nil.
func Failure(as *Agent, input []byte, err error) Answer {
	var end struct {
		Name  string `json:"hook_event_name"`
		Again *bool  `json:"stop_hook_active"`
	}
	_ = json.Unmarshal(input, &end) // what does not parse is no Stop, and blocks
	if (end.Name == stop || end.Name == "SubagentStop") && (end.Again == nil || *end.Again) {
		return tell("Bridle could not judge the end of this turn: " + err.Error())
	}
	answer := Answer{Block: "Blocked, because Bridle could not judge this: " + err.Error()}
	if e, _ := Parse(input); e != nil && e.Name == postToolUse && as != nil && as.canAmend {
		answer.Output = split(e).withhold(answer.Block)
	}
	return answer
}
