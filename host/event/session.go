package event

import (
	"encoding/json"
	"time"
)

// SessionStart is the first event of every journal.
type SessionStart struct {
	Workspace string `json:"workspace"`
	// Dir is the working folder: the workspace, or a folder in it.
	Dir       string `json:"dir"`
	Tenant    string `json:"tenant,omitempty"`
	Principal string `json:"principal,omitempty"`
	// Agent and Parent are set for a sub-agent: its name, and the session that started it.
	Agent  string `json:"agent,omitempty"`
	Parent string `json:"parent,omitempty"`
	// ForeignID is set if Bridle only judges the session's events, under no preset.
	// It is the session's ID in another agent, which Agent names, with no Parent.
	ForeignID string `json:"foreign_id,omitempty"`
	// Restriction holds for the whole session, and no flag lifts it.
	Restriction Restriction `json:"restriction,omitzero"`
	Setup
}

// Restriction tightens a recipe for one session.
type Restriction struct {
	// Preset is the highest that the session can have.
	Preset string `json:"preset,omitempty"`
	// Ask and Deny add rules.
	Ask  []string `json:"ask,omitempty"`
	Deny []string `json:"deny,omitempty"`
	// Budget holds KEY=VALUE and session.KEY=VALUE.
	Budget []string `json:"budget,omitempty"`
}

// SessionResume says that a process has taken the session up again.
type SessionResume struct {
	Setup
}

// SessionFork says that the events before it are a copy of another session's.
type SessionFork struct {
	// From is that session, and Requests how many of its requests were copied.
	From     string `json:"from"`
	Requests int    `json:"requests"`
}

// Setup records what governs the events that follow.
type Setup struct {
	// Version is Bridle's.
	Version string `json:"version"`
	Preset  string `json:"preset"`
	// Home is the folder that ~ stands for, in rules and paths.
	Home string `json:"home,omitempty"`
	// External says that a container, not the OS sandbox, confines commands.
	External bool    `json:"external,omitempty"`
	Rules    []Rule  `json:"rules,omitempty"`
	Guests   []Guest `json:"guests,omitempty"`
	// Policies are the files of the policies that apply.
	Policies []File `json:"policies,omitempty"`
	// Terms is the rest of what a resume keeps. A sub-agent's session has none, and
	// nor has one that an early release wrote.
	Terms *Terms `json:"terms,omitempty"`
}

// File identifies a file.
type File struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// Rule is a rule of the recipe.
type Rule struct {
	Verdict Verdict `json:"verdict"`
	Rule    string  `json:"rule"`
	// Origin is the file and line, or the flag, that gave it.
	Origin string `json:"origin"`
}

// Guest identifies a guest of the recipe.
type Guest struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	// SHA256 is that of the guest's file, if it has one.
	SHA256 string `json:"sha256,omitempty"`
	Audit  bool   `json:"audit,omitempty"`
	// Policy says that the guest is a policy's.
	Policy bool `json:"policy,omitempty"`
}

// GuestState sets one of a guest's values, or with no Value deletes it.
type GuestState struct {
	Guest string          `json:"guest"`
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Notice tells people that something failed or was left out. The model never
// sees it.
type Notice struct {
	Source string `json:"source"`
	Text   string `json:"text"`
}

// SessionCheckpoint sums up the events before it, in the session of another
// agent. Each event of such a session is judged by a new process, which reads
// back no further than this.
type SessionCheckpoint struct {
	// SetupDigest is the SHA-256 of the latest [Setup].
	SetupDigest string `json:"setup_digest"`
	// Turn is the latest turn, and Began its start, unless it has ended.
	Turn  int       `json:"turn,omitempty"`
	Began time.Time `json:"began,omitzero"`
	// SendBacks counts how often in a row hooks have refused the end of a turn.
	SendBacks int          `json:"send_backs,omitempty"`
	State     []GuestState `json:"state,omitempty"`
}

// AgentStart says that a call has handed a task to a sub-agent, which has a
// journal of its own.
type AgentStart struct {
	// Call is the ID of that call, and Session the sub-agent's.
	Call    string `json:"call"`
	Agent   string `json:"agent"`
	Session string `json:"session"`
}

// AgentSpend charges this session's budgets with what a sub-agent, or one of
// its own, has just used.
type AgentSpend struct {
	// Session is that of the sub-agent whose task is running.
	Session string `json:"session"`
	// Steps counts replies, and Calls the calls that reached the gate. Of those,
	// Refused did not run, and Unanswered were refused because no approver answered.
	Steps      int   `json:"steps,omitempty"`
	Calls      int   `json:"calls,omitempty"`
	Refused    int   `json:"refused,omitempty"`
	Unanswered int   `json:"unanswered,omitempty"`
	Usage      Usage `json:"usage,omitzero"`
	// Changes counts the calls that left files changed.
	Changes int `json:"changes,omitempty"`
}
