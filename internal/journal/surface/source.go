package surface

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
)

// Source says where a piece of content comes from. That decides which hooks it meets.
type Source struct {
	Kind SourceKind
	// Name is a tool's name, or what [event.ContextMessage.Source] holds. A prompt has none.
	Name string
}

// SourceKind says who wrote a piece of content.
type SourceKind string

// The kinds of source. The first two meet pre_prompt, a tool's result meets
// pre_tool_result, Bridle's own words meet no hook, and the rest meet pre_context.
const (
	// FromPerson is a prompt, a steer or a goal. Nothing else is the person's word.
	FromPerson SourceKind = "person"
	// FromParent is a sub-agent's task, which its parent's model wrote.
	FromParent SourceKind = "parent"
	// FromTool is the result of a call.
	FromTool SourceKind = "tool"
	// FromGuest is a guest's text, such as an item of a context provider.
	FromGuest SourceKind = "guest"
	// FromApplication is text of the program that embeds Bridle, such as an inject.
	FromApplication SourceKind = "application"
	// FromFeature is text that Bridle passes on and did not write, such as a skill,
	// a memory, a passage of a file or a summary.
	FromFeature SourceKind = "feature"
	// FromBridle is Bridle's own words. They quote only what has met the hooks.
	FromBridle SourceKind = "bridle"
)

// SourceOf returns the source of a user/message, a context/message or a tool/result
// of the session that began with start. It returns false for any other event.
// After a resume, give start the latest [event.Setup].
func SourceOf(start event.SessionStart, data event.Data) (Source, bool) {
	switch data := data.(type) {
	case event.UserMessage:
		if start.Parent != "" {
			return Source{Kind: FromParent}, true
		}
		return Source{Kind: FromPerson}, true
	case event.ContextMessage:
		return Source{Kind: contextKind(start, data), Name: data.Source}, true
	case event.ToolResult:
		return Source{Kind: FromTool, Name: data.Tool}, true
	}
	return Source{}, false
}

// contextKind tells a message's kind from its source's name. The application and
// guests choose their own names, so they are ruled out first.
func contextKind(start event.SessionStart, m event.ContextMessage) SourceKind {
	switch {
	case m.Queued != 0:
		return FromApplication
	case slices.ContainsFunc(start.Guests, func(g event.Guest) bool { return g.Name == m.Source }):
		return FromGuest
	case m.Source == "bridle", m.Source == "goal", strings.HasPrefix(m.Source, "hook:"):
		return FromBridle
	case strings.Contains(m.Source, ":"): // no guest's name has a colon
		return FromFeature
	}
	return FromGuest
}
