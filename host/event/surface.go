package event

// SurfaceReplace hides messages from the model, and shows it something shorter.
// The hidden events stay in the journal.
type SurfaceReplace struct {
	// Generation is how many replaces had taken effect when this one was
	// planned. If another has since, this one changes nothing.
	Generation int   `json:"generation"`
	Cause      Cause `json:"cause"`
	// Hides holds the numbers of the events that put the messages on the surface.
	Hides []int64 `json:"hides"`
	// Contents holds what the model now reads of each hidden result, unless the
	// cause is [Compacted].
	Contents []string `json:"contents,omitempty"`
	// Summary stands where the last hidden message stood, if the cause is [Compacted].
	Summary string `json:"summary,omitempty"`
}

// Cause is why messages were replaced.
type Cause string

// The causes.
const (
	// Spilled: new results were too long to send.
	Spilled Cause = "spill"
	// Pruned: old results were cut down to make room.
	Pruned Cause = "prune"
	// Compacted: old messages were summarised.
	Compacted Cause = "compact"
)

// SurfaceWindow says that the server refused a request of this many tokens, or cut
// one down to them. That is the window until the header names another model,
// endpoint or window.
type SurfaceWindow struct {
	Tokens int `json:"tokens"`
	// Cut says that the server gave no error, and answered from what it kept.
	Cut bool `json:"cut,omitempty"`
}

// SummaryRequest describes a request for a summary, in a [RequestStart].
type SummaryRequest struct {
	// Messages is how many messages, from the start of the surface, it holds.
	Messages int `json:"messages"`
	// Prompt follows them.
	Prompt string `json:"prompt"`
	// TranscriptBytes, if not zero, says that they go as one text of at most
	// this length, with no system text and no tools.
	TranscriptBytes int `json:"transcript_bytes,omitempty"`
}

// SummaryReply says what a request for a summary used. The summary itself is in
// the [SurfaceReplace] that follows, if it was accepted.
type SummaryReply struct {
	Usage Usage `json:"usage"`
}
