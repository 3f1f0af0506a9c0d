package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// Waiting is what approvals and questions have in common.
type Waiting struct {
	ID      string    `json:"id"`
	Call    string    `json:"call" doc:"The id in the tool/call event. A call can wait twice, and unclear changes may have none"`
	Agent   string    `json:"agent,omitempty" doc:"The sub-agent that asks, if one does"`
	Expires time.Time `json:"expires" doc:"From then on it counts as unavailable"`
}

// NewWaiting begins a wait.
func NewWaiting(call, agent string, timeout time.Duration) Waiting {
	return Waiting{ID: newID(), Call: call, Agent: agent, Expires: sqlrow.Now().Add(timeout)}
}

// Wait returns w, for the types that embed it.
func (w Waiting) Wait() Waiting { return w }

// Approval is a call, or the changes that one has made, waiting for approval. All its text is untrusted.
type Approval struct {
	Waiting
	Tool     string              `json:"tool"`
	Args     json.RawMessage     `json:"args" doc:"Exactly what would run"`
	Original json.RawMessage     `json:"original,omitempty" doc:"The arguments as the call was made, if a hook rewrote them"`
	Effects  []abi.Effect        `json:"effects,omitempty"`
	Findings []event.Finding     `json:"findings" doc:"Which rules and hooks ask"`
	Files    []event.ChangedFile `json:"files,omitempty" doc:"If there are any, the call has run and made these changes. To allow keeps them, and all else puts them back"`
	Unclear  bool                `json:"unclear,omitempty" doc:"A person may have made the changes, so only a rejection puts them back"`
	Command  string              `json:"command,omitempty" doc:"If set, the call is a connection of this running command or MCP server. To allow a host holds for as long as that runs"`
	Rules    []string            `json:"rules,omitempty" doc:"The allow rules that an answer with for_session adds"`
}

// Questions are one call's questions, which wait for answers.
type Questions struct {
	Waiting
	Plan      string          `json:"plan,omitempty" doc:"The plan, in Markdown, that the one question is about"`
	Questions []host.Question `json:"questions"`
}

// Kind names the sort of request.
func (Approval) Kind() string { return "approval" }

// Kind names the sort of request.
func (Questions) Kind() string { return "question" }

// Request is something that waits for a person.
type Request interface {
	Approval | Questions
	Kind() string
	Wait() Waiting
}

// Ask shows a request to the session's owner, until it is answered or withdrawn.
func Ask[R Request](ctx context.Context, s *Store, session string, request R) error {
	defer s.Hub.Wake(Topic{Waits, session})
	return s.retry(ctx, func() error {
		return s.exec(ctx, `INSERT INTO bridle_server_waits VALUES ($1, $2, $3, $4, '', $5) ON CONFLICT DO NOTHING`,
			session, request.Wait().ID, request.Kind(), encode(request), request.Wait().Expires.UnixMicro())
	})
}

// Unanswered lists a session's requests of one kind, the oldest first.
func Unanswered[R Request](ctx context.Context, s *Store, session string) ([]R, error) {
	var kind R
	return sqlrow.All(ctx, s.reads, func(r *R) []any { return []any{decoded(r)} },
		`SELECT request FROM bridle_server_waits WHERE session = $1 AND kind = $2 AND answer = '' AND expires > $3 ORDER BY expires, id`,
		session, kind.Kind(), sqlrow.Now().UnixMicro())
}

// Answer is an approval's outcome, or the answers to questions.
type Answer struct {
	Approval event.Approval `json:"approval,omitzero"`
	// ForSession adds the rules of the approval.
	ForSession bool          `json:"for_session,omitempty"`
	Answers    []host.Answer `json:"answers,omitempty"`
}

// Answer answers a request. Only the first answer counts: for a later one there
// is no such request.
func (s *Store) Answer(ctx context.Context, session, id string, answer Answer) error {
	defer s.Hub.Wake(Topic{Work, session})
	return s.update(ctx, `UPDATE bridle_server_waits SET answer = $3 WHERE session = $1 AND id = $2 AND answer = ''`,
		session, id, encode(answer))
}

// Answered reports whether a request has its answer.
func (s *Store) Answered(ctx context.Context, session, id string) (bool, error) {
	return one(ctx, s.reads, sqlrow.Only[bool], `SELECT answer <> '' FROM bridle_server_waits WHERE session = $1 AND id = $2`, session, id)
}

// Withdraw ends a wait, and returns its answer, or nil if there is none.
func (s *Store) Withdraw(ctx context.Context, session, id string) (answer *Answer, err error) {
	defer s.emptyLogSoon()
	err = s.retry(ctx, func() (err error) {
		answer, err = returning(ctx, s, func(a **Answer) []any { return []any{decoded(a)} },
			`DELETE FROM bridle_server_waits WHERE session = $1 AND id = $2 RETURNING answer`, session, id)
		return err
	})
	return answer, err
}

// Sweep removes what a session's earlier holders and callers left behind when they died.
func (s *Store) Sweep(ctx context.Context, session string) error {
	// Most sessions have nothing, and then need no write.
	left, err := one(ctx, s.reads, sqlrow.Only[bool], `SELECT EXISTS (SELECT 1 FROM bridle_server_waits WHERE session = $1)
		OR EXISTS (SELECT 1 FROM bridle_server_messages WHERE session = $1 AND expires <= $2)`, session, sqlrow.Now().UnixMicro())
	if err != nil || !left {
		return err
	}
	defer s.emptyLogSoon()
	if err = s.exec(ctx, `DELETE FROM bridle_server_waits WHERE session = $1`, session); err == nil {
		err = s.exec(ctx, `DELETE FROM bridle_server_messages WHERE session = $1 AND expires <= $2`, session, sqlrow.Now().UnixMicro())
	}
	return err
}
