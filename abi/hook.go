package abi

import "encoding/json"

// Event is a moment at which hooks run.
type Event string

// Events whose hooks decide. A hook that fails at one of them blocks.
const (
	// PrePrompt can rewrite or block the user's text.
	PrePrompt Event = "pre_prompt"
	// PreToolUse can rewrite a call's arguments, ask about the call or block it.
	PreToolUse Event = "pre_tool_use"
	// PermissionRequest can block a call before a person is asked about it.
	PermissionRequest Event = "permission_request"
	// PreToolResult can rewrite or withhold a result. It cannot undo the call.
	PreToolResult Event = "pre_tool_result"
	// PreContext can rewrite or withhold any other text on its way to the model.
	PreContext Event = "pre_context"
	// PreCompact can block a compaction, or supply the summary: its text is a
	// transcript of the old messages, of at most 60 KiB, and a rewrite of that
	// text is the summary.
	PreCompact Event = "pre_compact"
	// PreTurnEnd can block, which sends the model back to work with the reason.
	PreTurnEnd Event = "pre_turn_end"
	// PrePlan can block the start of plan mode.
	PrePlan Event = "pre_plan"
	// PreRunControl can block a person's change to the session. Its source is
	// "preset", "allow", "model", "goal" or "plan", and its text the new value.
	PreRunControl Event = "pre_run_control"
	// PreMemoryWrite can block a new memory. Its source says who wrote the text.
	PreMemoryWrite Event = "pre_memory_write"
)

// Events whose hooks only observe. Their decisions and failures change nothing.
const (
	SessionStart  Event = "session_start"
	SessionEnd    Event = "session_end"
	GenerateStart Event = "generate_start"
	GenerateEnd   Event = "generate_end"
	PostToolUse   Event = "post_tool_use"
	PostPlan      Event = "post_plan"
	PostCompact   Event = "post_compact"
	MemoryRecall  Event = "memory_recall"
	TurnEnd       Event = "turn_end"
)

// Hook tells a hook of one event. Fields that do not apply to it are empty.
type Hook struct {
	Event Event `json:"event"`
	// Cwd is the session's working folder.
	Cwd string `json:"cwd,omitempty"`
	// Agent names the sub-agent whose session it is, if it is one.
	Agent string `json:"agent,omitempty"`
	// Turn and Step count from 1; Step starts again in each turn.
	Turn int `json:"turn,omitempty"`
	Step int `json:"step,omitempty"`

	CallID string `json:"call_id,omitempty"`
	// Caller names who made the call, unless the model did.
	Caller string `json:"caller,omitempty"`
	Tool   string `json:"tool,omitempty"`
	// Args are valid under the tool's schema, and in canonical form.
	Args json.RawMessage `json:"args,omitempty"`
	// Effects are what the rules judged, so that no hook parses shell or paths.
	Effects []Effect `json:"effects,omitempty"`
	// Recheck says that the hook has seen this call with other arguments.
	// To rewrite them again blocks the call.
	Recheck bool `json:"recheck,omitempty"`
	// Observed says that the call has run, and that Effects are writes which it made
	// without announcing them. What a hook blocks is put back. To find which paths it
	// objects to, the hook may be asked again about some of them, each time from its
	// state before the call. The call cannot be rewritten.
	Observed bool `json:"observed,omitempty"`
	// Checkpointed says that the call's changes to the workspace can be undone, and
	// Confined that its commands run in the OS sandbox.
	Checkpointed bool `json:"checkpointed,omitempty"`
	Confined     bool `json:"confined,omitempty"`
	// IsError says that the call failed.
	IsError bool `json:"is_error,omitempty"`

	// Text is the prompt, result, context or answer. Long text that a hook can
	// rewrite arrives in pieces of about 64 KB, which may overlap.
	Text string `json:"text,omitempty"`
	// Source names where the text of a [PreContext] event comes from, what a
	// [PreRunControl] event changes, who writes at [PreMemoryWrite], or the ID of
	// the record at [MemoryRecall].
	Source string `json:"source,omitempty"`
	// Reason says why a person is asked, why a turn ended, why a session is
	// compacted ("pressure", "overflow" or "manual"), or what became of a plan
	// ("accepted" or "rejected").
	Reason string `json:"reason,omitempty"`
}

// Action is what a hook wants done. There is no "allow".
type Action string

// The actions. Rewrite needs the rewrite grant.
const (
	ActionContinue Action = "continue"
	ActionRewrite  Action = "rewrite"
	ActionAsk      Action = "ask"
	ActionBlock    Action = "block"
)

// Decision is the reply to a [Hook]. The zero value is a failure, not consent.
type Decision struct {
	Action Action          `json:"action"`
	Args   json.RawMessage `json:"args,omitempty"`
	Text   *string         `json:"text,omitempty"`
	// Reason is read by the model and by people. Say what might work instead.
	Reason string `json:"reason,omitempty"`
}

// Continue raises no objection.
func Continue() Decision { return Decision{Action: ActionContinue} }

// Ask has a person approve the call.
func Ask(reason string) Decision { return Decision{Action: ActionAsk, Reason: reason} }

// Block stops the action, or withholds the text.
func Block(reason string) Decision { return Decision{Action: ActionBlock, Reason: reason} }

// RewriteArgs replaces a call's arguments. A rewrite must be idempotent.
func RewriteArgs(args json.RawMessage) Decision { return Decision{Action: ActionRewrite, Args: args} }

// RewriteText replaces the event's text.
func RewriteText(text string) Decision { return Decision{Action: ActionRewrite, Text: &text} }

// EffectKind is a kind of effect. Each is also the name of a rule.
type EffectKind string

// The kinds of effect. A command outside the OS sandbox has two: Shell and
// Unconfined.
const (
	Read       EffectKind = "read"
	Write      EffectKind = "write"
	Shell      EffectKind = "shell"
	Unconfined EffectKind = "unconfined"
	HTTP       EffectKind = "http"
	// Port forwards the port of a job, which URL names, to the machine's loopback.
	Port EffectKind = "port"
)

// Effect is one thing that a call would do.
type Effect struct {
	Kind EffectKind `json:"kind"`
	// Path has forward slashes. It is relative to the workspace, or absolute
	// if it lies outside. A path that goes through a link gives two effects:
	// one as it was spelt, and one for where it leads.
	Path string `json:"path,omitempty"`
	// Argv is one simple command, with its quoting removed.
	Argv []string `json:"argv,omitempty"`
	// Unknown holds the indexes of the words in Argv that cannot be known
	// before the command runs. Those words stand as they were written.
	Unknown []int  `json:"unknown,omitempty"`
	Method  string `json:"method,omitempty"`
	URL     string `json:"url,omitempty"`
	// Process says that a command or an MCP server makes the request. The method
	// CONNECT stands for a whole connection, whose requests are not seen.
	Process bool `json:"process,omitempty"`
}
