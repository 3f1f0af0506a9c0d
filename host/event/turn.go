package event

// TurnStart opens a turn.
type TurnStart struct {
	Turn int `json:"turn"`
	// ID is the caller's name for the turn, if it gave one.
	ID string `json:"id,omitempty"`
}

// TurnEnd closes a turn. Every call of the turn has a result by then.
type TurnEnd struct {
	Turn   int    `json:"turn"`
	ID     string `json:"id,omitempty"`
	Reason Reason `json:"reason"`
	// Detail says what ended a turn that was not completed.
	Detail     string `json:"detail,omitempty"`
	DurationMS int64  `json:"duration_ms"`
}

// Reason is why a turn ended.
type Reason string

// The reasons.
const (
	// Completed: the model gave its answer.
	Completed Reason = "completed"
	// Blocked: a hook blocked the prompt.
	Blocked Reason = "blocked"
	// OutOfBudget: a budget ran out.
	OutOfBudget Reason = "budget"
	// Unfinished: the model's answer was cut off or could not be used, or a hook
	// kept refusing the end of the turn.
	Unfinished Reason = "unfinished"
	// Cancelled: the turn's context ended.
	Cancelled Reason = "cancelled"
	// Failed: the model, the journal or a provider that must succeed failed.
	Failed Reason = "failed"
	// Interrupted: the process died, and a later one closed the turn.
	Interrupted Reason = "interrupted"
	// Forked: the session is a fork that was made in the middle of the turn.
	Forked Reason = "forked"
)

// InputQueued accepts text that the model will see at its next step. It has
// already met the hooks.
type InputQueued struct {
	Text string `json:"text"`
	// Source is empty for the user's steer, and names the source of an inject.
	Source string `json:"source,omitempty"`
}

// UserMessage is text of the user's, as the hooks left it.
type UserMessage struct {
	Text string `json:"text"`
	// Queued is the number of the [InputQueued] event, if this is a steer.
	Queued int64 `json:"queued,omitempty"`
}
