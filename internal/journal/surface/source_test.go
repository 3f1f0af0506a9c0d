package surface

import (
	"testing"

	"github.com/bridle/bridle/host/event"
)

func TestANameCannotPassForAnotherKindOfSource(t *testing.T) {
	var plain event.SessionStart
	for _, c := range []struct {
		start event.SessionStart
		data  event.Data
		want  SourceKind
	}{
		{plain, event.UserMessage{}, FromPerson},
		{event.SessionStart{Parent: "p"}, event.UserMessage{}, FromParent},
		{plain, event.ToolResult{Tool: "bridle"}, FromTool},
		{plain, event.ContextMessage{Source: "bridle"}, FromBridle},
		{plain, event.ContextMessage{Source: "hook:tests"}, FromBridle},
		{plain, event.ContextMessage{Source: "bridle:memory"}, FromFeature},
		{plain, event.ContextMessage{Source: "skill:review"}, FromFeature},
		{plain, event.ContextMessage{Source: "clock"}, FromGuest},
		{plain, event.ContextMessage{Source: "bridle", Queued: 3}, FromApplication},
		{event.SessionStart{Setup: event.Setup{Guests: []event.Guest{{Name: "goal"}}}}, event.ContextMessage{Source: "goal"}, FromGuest},
		{plain, event.Notice{Source: "bridle"}, ""},
	} {
		if got, ok := SourceOf(c.start, c.data); got.Kind != c.want || ok != (c.want != "") {
			t.Errorf("%#v comes from %+v, %t; want %q", c.data, got, ok, c.want)
		}
	}
}
