package event

import "testing"

func TestANameCannotPassForAnotherKindOfSource(t *testing.T) {
	var plain SessionStart
	for _, c := range []struct {
		start SessionStart
		data  Data
		want  SourceKind
	}{
		{plain, UserMessage{}, FromPerson},
		{SessionStart{Parent: "p"}, UserMessage{}, FromParent},
		{plain, ToolResult{Tool: "bridle"}, FromTool},
		{plain, ContextMessage{Source: "bridle"}, FromBridle},
		{plain, ContextMessage{Source: "hook:tests"}, FromBridle},
		{plain, ContextMessage{Source: "bridle:memory"}, FromFeature},
		{plain, ContextMessage{Source: "skill:review"}, FromFeature},
		{plain, ContextMessage{Source: "clock"}, FromGuest},
		{plain, ContextMessage{Source: "bridle", Queued: 3}, FromApplication},
		{SessionStart{Setup: Setup{Guests: []Guest{{Name: "goal"}}}}, ContextMessage{Source: "goal"}, FromGuest},
		{plain, Notice{Source: "bridle"}, ""},
	} {
		if got, ok := c.start.SourceOf(c.data); got.Kind != c.want || ok != (c.want != "") {
			t.Errorf("%#v comes from %+v, %t; want %q", c.data, got, ok, c.want)
		}
	}
}
