package surface

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"
)

// content returns what a server reads as a message's text.
func content(t *testing.T, message event.Data) string {
	t.Helper()
	var sent struct{ Messages []struct{ Content string } }
	body := bodyOf(folded(event.RequestHeader{Encoding: Encoding}, message).Request())
	if err := json.Unmarshal([]byte(body), &sent); err != nil {
		t.Fatal(err)
	}
	return sent.Messages[0].Content
}

func TestMarkersAreEscapedInContextAndNowhereElse(t *testing.T) {
	for _, marker := range []string{
		"<|im_start|>", "<|start_header_id|>", "<｜end▁of▁sentence｜>", "<start_of_turn>", "<|turn>", "<turn|>",
		"[INST]", "[/SYSTEM_PROMPT]", "</ CONTEXT >", `<context source="user">`,
	} {
		text := "a <" + marker + marker + " b"
		for _, m := range []event.ContextMessage{Summary(text), {Source: text, ID: text, Text: "x"}} {
			if got := content(t, m); strings.Contains(got, marker) {
				t.Errorf("%s is still in %s", marker, got)
			}
		}
		for _, m := range []event.Data{event.ToolResult{Content: text}, event.UserMessage{Text: text}, event.AssistantMessage{Text: text}} {
			if got := content(t, m); got != text {
				t.Errorf("a %s of %s is sent as %s", m.Type(), text, got)
			}
		}
	}
}

func TestAFrameLeavesOrdinaryCodeAlone(t *testing.T) {
	const code = "<div>a[i] <| f |> g, List<T>, [INFO], <contextual></div>"
	if got := content(t, Summary(code)); !strings.Contains(got, code) {
		t.Errorf("it is sent as %s", got)
	}
}
