package event

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Blob is a part of some content that is not text, such as an image. An event
// names it by its digest, and the journal keeps its bytes beside the session.
type Blob struct {
	// SHA256 is the digest of the bytes, in hex, and Size their number.
	SHA256    string `json:"sha256"`
	Size      int    `json:"size"`
	MediaType string `json:"media_type"`
	// Data holds the bytes on their way into the journal. It is nil in an [Event].
	Data []byte `json:"-"`
}

// NewBlob returns the blob that holds data.
func NewBlob(mediaType string, data []byte) Blob {
	return Blob{SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Size: len(data), MediaType: mediaType, Data: data}
}

// Blobs returns the blobs that an event names.
func Blobs(data Data) []Blob {
	result, _ := data.(ToolResult)
	return result.Blobs
}

// Source says where a piece of content comes from. That decides which hooks it meets.
type Source struct {
	Kind SourceKind
	// Name is a tool's name, or what [ContextMessage.Source] holds. A prompt has none.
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

// SourceOf returns the source of a [UserMessage], a [ContextMessage] or a [ToolResult]
// of the session that began with start. It returns false for any other event.
// After a resume, give start the latest [Setup].
func (start SessionStart) SourceOf(data Data) (Source, bool) {
	switch data := data.(type) {
	case UserMessage:
		if start.Parent != "" {
			return Source{Kind: FromParent}, true
		}
		return Source{Kind: FromPerson}, true
	case ContextMessage:
		return Source{Kind: start.contextKind(data), Name: data.Source}, true
	case ToolResult:
		return Source{Kind: FromTool, Name: data.Tool}, true
	}
	return Source{}, false
}

// contextKind tells a message's kind from its source's name. The application and
// guests choose their own names, so they are ruled out first.
func (start SessionStart) contextKind(m ContextMessage) SourceKind {
	switch {
	case m.Queued != 0:
		return FromApplication
	case slices.ContainsFunc(start.Guests, func(g Guest) bool { return g.Name == m.Source }):
		return FromGuest
	case m.Source == "bridle", m.Source == "goal", strings.HasPrefix(m.Source, "hook:"):
		return FromBridle
	case strings.Contains(m.Source, ":"): // no guest's name has a colon
		return FromFeature
	}
	return FromGuest
}

// ContextMessage is text for the model that is neither the user's nor a
// call's result. The model sees it in a frame that names its source.
type ContextMessage struct {
	Source string `json:"source"`
	ID     string `json:"id,omitempty"`
	Text   string `json:"text"`
	// Queued is the number of the [InputQueued] event, if this is an inject.
	Queued int64 `json:"queued,omitempty"`
}

// SkillLoad says that a skill is loaded for the rest of the session.
type SkillLoad struct {
	Name string `json:"name"`
	// Dir is the folder of its other files, which may be read from now on.
	Dir string `json:"dir,omitempty"`
	// Text is its body, as the hooks left it.
	Text string `json:"text"`
}

// KnowledgeBind binds the session permanently to one version of a knowledge package.
type KnowledgeBind struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
	// Source is the package's file, as it was called then.
	Source string `json:"source"`
}
