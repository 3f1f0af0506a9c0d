package event

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bridle/bridle/abi"
)

// Verdict is a judgment of a call. Verdicts are ordered, and joined by max.
type Verdict uint8

// The verdicts. The zero value is none of them.
const (
	Allow Verdict = iota + 1
	Ask
	Deny
)

var verdicts = []string{"", "allow", "ask", "deny"}

// String returns "allow", "ask" or "deny".
func (v Verdict) String() string {
	if int(v) >= len(verdicts) {
		return ""
	}
	return verdicts[v]
}

// MarshalText returns v.String().
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (v *Verdict) UnmarshalText(text []byte) error {
	i := slices.Index(verdicts, string(text))
	if i < 0 {
		return fmt.Errorf("unknown verdict %q", text)
	}
	*v = Verdict(i)
	return nil
}

// Judge is the kind of thing that gave a verdict.
type Judge string

// The judges.
const (
	ByRule   Judge = "rule"
	ByPreset Judge = "preset"
	ByHook   Judge = "hook"
	// ByGrant refuses a guest's call that its grants do not cover.
	ByGrant Judge = "grant"
	// ByHost refuses a call that is malformed, over budget or cancelled.
	ByHost Judge = "host"
)

// Finding is what one judge said.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	By      Judge   `json:"by"`
	// Name is the rule, the preset or the guest.
	Name string `json:"name,omitempty"`
	// Origin is the file and line of a rule.
	Origin string `json:"origin,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Rewrote says that a hook changed the arguments or the text.
	Rewrote bool `json:"rewrote,omitempty"`
	// Failed says that a hook gave no answer, which is not the same as a no.
	Failed bool `json:"failed,omitempty"`
	// Audit says that a hook is in audit mode: the finding changed nothing.
	Audit bool `json:"audit,omitempty"`
}

// String says who found what, as in: denied by rule read(.env) (harness.toml:4).
func (f Finding) String() string {
	who := string(f.By)
	if f.Name != "" {
		who += " " + f.Name
	}
	if f.Origin != "" {
		who += " (" + f.Origin + ")"
	}
	var text string
	switch {
	case f.By == ByHost:
		return f.Reason
	case f.Failed && f.Verdict == Deny:
		text = "blocked because " + who + " failed"
	case f.Failed:
		text = who + " failed and was skipped"
	case f.Verdict == Deny && f.By == ByHook:
		text = "blocked by " + who
	case f.Verdict == Deny:
		text = "denied by " + who
	case f.Verdict == Ask:
		text = who + " asks"
	case f.Rewrote:
		text = "rewritten by " + who
	default:
		text = "allowed by " + who
	}
	if f.Audit {
		text = "audit only: " + text
	}
	if f.Reason != "" {
		text += ": " + f.Reason
	}
	return text
}

// ToolCall is a call as it reached the gate.
type ToolCall struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Args is absent if the arguments were not JSON.
	Args json.RawMessage `json:"args,omitempty"`
	// Caller names the guest that made the call, or is "application". It is
	// empty for the model's calls, whose results alone the model sees.
	Caller string `json:"caller,omitempty"`
	// Parent is the call during which this one was made.
	Parent string `json:"parent,omitempty"`
	// Unmetered says that the call, a guest's own read or a command's connection,
	// does not count towards the budget.
	Unmetered bool `json:"unmetered,omitempty"`
}

// IsConnection reports whether the call is a connection, or a request, of a command or an MCP server.
func (c ToolCall) IsConnection() bool { return c.Unmetered && c.Tool == string(abi.OpHTTP) }

// GateDecision says whether a call may run, and who decided.
type GateDecision struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Verdict is the strictest of the findings, leaving out those in audit mode. An
	// approval does not change it: see [GateDecision.Runs].
	Verdict Verdict `json:"verdict"`
	// Approval is set if the approvers were asked.
	Approval *Approval `json:"approval,omitempty"`
	// Args are the final arguments, if a hook rewrote them.
	Args json.RawMessage `json:"args,omitempty"`
	// Effects are those of the final arguments.
	Effects []abi.Effect `json:"effects,omitempty"`
	// Findings leave out hooks that only continued, and presets that allowed.
	Findings []Finding `json:"findings,omitempty"`
}

// Runs reports whether the decision lets the call run.
func (d GateDecision) Runs() bool {
	return d.Verdict == Allow || d.Verdict == Ask && d.Approval != nil && d.Approval.Outcome == AllowedOnce
}

// IsConnection is [ToolCall.IsConnection] for the call that was decided on.
func (d GateDecision) IsConnection() bool { return len(d.Effects) == 1 && d.Effects[0].Process }

// AuditVerdict returns what the verdict would be if the findings of hooks in
// audit mode counted too.
func (d GateDecision) AuditVerdict() Verdict {
	verdict := d.Verdict
	for _, f := range d.Findings {
		verdict = max(verdict, f.Verdict)
	}
	return verdict
}

// Approval is the answer to an ask.
type Approval struct {
	Outcome Outcome `json:"outcome"`
	// By names who answered.
	By string `json:"by,omitempty"`
	// Reason is read by the model, unless the call is allowed.
	Reason string `json:"reason,omitempty"`
}

// Outcome is how an ask ended.
type Outcome string

// The outcomes. Only the first runs the call.
const (
	AllowedOnce       Outcome = "allowed-once"
	Rejected          Outcome = "rejected"
	ApprovalCancelled Outcome = "cancelled"
	Unavailable       Outcome = "unavailable"
)

// ToolResult closes a call. One that never reached the gate has no [ToolCall].
type ToolResult struct {
	ID     string `json:"id"`
	Tool   string `json:"tool"`
	Caller string `json:"caller,omitempty"`
	Status Status `json:"status"`
	// Content is what the caller read, as the hooks left it. Of a file that a
	// guest read or a page that it fetched, only Digest is kept.
	Content    string `json:"content"`
	Digest     string `json:"digest,omitempty"`
	IsError    bool   `json:"is_error,omitempty"`
	DurationMS int64  `json:"duration_ms,omitempty"`
	// Blobs follow Content, which describes them. The model reads only Content.
	Blobs []Blob `json:"blobs,omitempty"`
	// File is what the call let its caller know of a file that it read or changed.
	File *FileSeen `json:"file,omitempty"`
}

// FileSeen says which lines of a file a caller has seen. The write tool replaces
// only a file of which its caller has seen every line, as the file now is.
type FileSeen struct {
	Path string `json:"path"`
	// SHA256 is the digest of the whole file, as the call left it.
	SHA256 string `json:"sha256"`
	// Lines leave out those that were cut, and those that a hook changed.
	Lines []LineRange `json:"lines,omitempty"`
}

// LineRange is the lines from First to Last, which count from 1.
type LineRange struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

// Status says whether a call ran.
type Status string

// The statuses.
const (
	// Ran: the tool ran, and may have failed.
	Ran Status = "ran"
	// Refused: the gate said no.
	Refused Status = "refused"
	// NotStarted: the turn ended, or the process died, before the call began.
	NotStarted Status = "not-started"
	// OutcomeUnknown: the process died after the call was let through.
	OutcomeUnknown Status = "outcome-unknown"
)

// HookDecision records what hooks did at an event outside the gate. It is
// journaled only if one of them did not simply continue.
type HookDecision struct {
	Event abi.Event `json:"event"`
	// Subject is the call, or the source of the context.
	Subject  string    `json:"subject,omitempty"`
	Findings []Finding `json:"findings"`
	// Digest is the SHA-256 of the text that the hooks were given.
	Digest string `json:"digest,omitempty"`
}
