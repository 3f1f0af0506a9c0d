package foreign

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

// Whatever an agent sends, mapping it never panics, never comes to no call, and
// a withheld result is still JSON.
func FuzzEvent(f *testing.F) {
	const patch = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n x\n-y\n+z\n*** End Patch"
	f.Add("apply_patch", patch, `"text"`)
	f.Add("Bash", "cd a && apply_patch <<-EOF\n\t"+patch+"\nEOF", `{"stdout":"a","type":"image","data":"AA=="}`)
	f.Add("Bash", `x=1; "apply_patch" "a\b" <<<''; env`, `[{"type":"text","text":"a\nb"},null,1]`)
	f.Fuzz(func(t *testing.T, tool, command, response string) {
		e := &Event{Tool: tool, Input: object{"command": command}}
		if calls, err := e.calls(); err == nil && len(calls) == 0 {
			t.Error("no call would be judged")
		}
		if decode([]byte(response), &e.Response) == nil && !json.Valid(split(e).withhold("no")) {
			t.Error("the answer is not JSON")
		}
	})
}

func TestAResultKeepsItsShapeWhenItsLinesChange(t *testing.T) {
	e := new(Event)
	if err := decode([]byte(`[{"type":"text","text":"short"},{"type":"text","text":"a\nlong\nkey"},{"type":"image","data":"AA=="}]`), &e.Response); err != nil {
		t.Fatal(err)
	}
	r := split(e)
	if got := r.text(); got != "short\na\nlong\nkey" {
		t.Errorf("the hooks are shown %q", got)
	}
	const want = `[{"text":"","type":"text"},{"text":"short\n[key]","type":"text"},{"data":"AA==","type":"image"}]`
	if got := string(r.replace("short\n[key]")); !strings.Contains(got, want) {
		t.Errorf("got %s, want %s in it", got, want)
	}
}

// Whatever is on standard input, it is refused or has what Judge needs, and a
// failure blocks all but the end of a turn.
func FuzzParse(f *testing.F) {
	f.Add(`{"hook_event_name":"PostToolUse","session_id":"s","cwd":"/","tool_name":"Bash","tool_input":{},"tool_response":["a"]}`)
	f.Add(`{"hook_event_name":"UserPromptSubmit","session_id":"s","cwd":"/","prompt":null}`)
	f.Add(`{"hook_event_name":"Stop","stop_hook_active":true}`)
	f.Fuzz(func(t *testing.T, input string) {
		e, _ := Parse([]byte(input))
		if e != nil && (e.Session == "" || e.Name == prompt && e.Prompt == nil || e.Name == preToolUse && e.Input == nil) {
			t.Errorf("%+v was accepted", e)
		}
		answer := Failure(claudeCode, []byte(input), errors.New("broken"))
		if e != nil && e.Name != stop && answer.Block == "" || answer.Output != nil && !json.Valid(answer.Output) {
			t.Errorf("the failure is answered with %+v", answer)
		}
	})
}

func TestACallOfTooManyPartsIsRefused(t *testing.T) {
	for limit, e := range map[string]Event{
		"100000 bytes": {Tool: "Bash", Input: object{"command": strings.Repeat("(", maxPatchCommand) + "apply_patch"}},
		"10000 files":  {Tool: "apply_patch", Input: object{"command": strings.Repeat("*** Add File: a\n", maxParts+1)}},
		"10000 edits":  {Tool: "MultiEdit", Input: object{"edits": make([]any, maxParts+1)}},
	} {
		if _, err := e.calls(); err == nil || !strings.Contains(err.Error(), limit) {
			t.Errorf("over %s: got %v", limit, err)
		}
	}
}
