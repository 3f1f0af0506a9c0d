package foreign

import "encoding/json"

// Answer is the reply to an event. The zero value is no objection.
type Answer struct {
	// Block, unless it is empty, goes to standard error, with status 2.
	Block string
	// Output goes to standard output.
	Output []byte
}

func specific(event string, fields object) []byte {
	fields["hookEventName"] = event
	return encode(object{"hookSpecificOutput": fields})
}

// tell shows the user a message, and blocks nothing.
func tell(message string) Answer { return Answer{Output: encode(object{"systemMessage": message})} }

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
