package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// The ways in which a message goes without a reply.
var (
	ErrNotTaken = errors.New("nobody took the message, so nothing was done")
	ErrNoReply  = errors.New("the message was taken, but has no reply yet")
)

// Message is a steer, a command, a request about the history or one to close, for
// the holder of a session. It is acted on at most once.
type Message struct {
	ID      string  `json:"-"`
	Steer   string  `json:"steer,omitempty"`
	Command string  `json:"command,omitempty"`
	History History `json:"history,omitzero"`
	// Close asks the holder to let go as soon as it has nothing to do.
	Close bool `json:"close,omitempty"`
}

// History asks to see or take back what a session has done.
type History struct {
	Action Action `json:"action"`
	// Turns counts from the latest, and Turn is the number of the one to rewind.
	Turns   int  `json:"turns,omitempty"`
	Turn    int  `json:"turn,omitempty"`
	Unclear bool `json:"unclear,omitempty"`
	DryRun  bool `json:"dry_run,omitempty"`
}

// Action is what a [History] asks for.
type Action string

// The actions.
const (
	ShowDiff    Action = "diff"
	ListPrompts Action = "prompts"
	Undo        Action = "undo"
	Rewind      Action = "rewind"
	Redo        Action = "redo"
)

// Waits reports whether the action cannot overlap with a turn.
func (a Action) Waits() bool { return a == Undo || a == Rewind || a == Redo }

// Diff is what a session has changed.
type Diff struct {
	Files     []event.ChangedFile `json:"files"`
	Truncated bool                `json:"truncated,omitempty" doc:"Files beyond 5,000 are left out, or diffs beyond 4 MiB in all"`
}

// Reply is the holder's answer to a message.
type Reply struct {
	Text string `json:"text,omitempty"`
	// Prompt is what a command asks to have run as a turn.
	Prompt string `json:"prompt,omitempty"`
	// One of these answers a [History].
	Diff    Diff           `json:"diff,omitzero"`
	Prompts []host.Prompt  `json:"prompts,omitempty"`
	Undo    event.TurnUndo `json:"undo,omitzero"`
	Redo    event.TurnRedo `json:"redo,omitzero"`
	// If there is a Refusal, Text explains it.
	Refusal Refusal `json:"refusal,omitempty"`
}

// Refusal says why a message had no effect.
type Refusal string

// The refusals.
const (
	// Untimely: it might work at another time, as when a turn is running, or when none is.
	Untimely  Refusal = "untimely"
	Forbidden Refusal = "forbidden"
	Invalid   Refusal = "invalid"
)

// Send gives a message to a session's holder, and waits for the reply.
func (s *Store) Send(ctx context.Context, session string, m Message, timeout time.Duration) (Reply, error) {
	replied, stop := s.Hub.Watch(Topic{Results, session})
	defer stop()
	m.ID = newID()
	err := s.transactAndDispatch(ctx, session, func(ctx context.Context, tx *sql.Tx) error {
		_, err := one(ctx, tx, sqlrow.Only[int], `INSERT INTO bridle_server_messages SELECT id, $2, $3, '', $4 FROM bridle_server_sessions WHERE id = $1 RETURNING 1`,
			session, m.ID, encode(m), sqlrow.Now().Add(timeout).UnixMicro())
		return err
	})
	if err != nil {
		return Reply{}, err
	}
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for done := false; !done && waiting.Err() == nil; {
		select {
		case <-replied:
			// After a failure, the row is read again below.
			done, _ = one(waiting, s.reads, sqlrow.Only[bool],
				`SELECT NOT EXISTS (SELECT 1 FROM bridle_server_messages WHERE session = $1 AND id = $2 AND reply = '')`, session, m.ID)
		case <-waiting.Done():
		}
	}

	defer s.emptyLogSoon()
	var taken bool
	reply, err := returning(ctx, s, func(r **Reply) []any { return []any{decoded(r), &taken} },
		`DELETE FROM bridle_server_messages WHERE session = $1 AND id = $2 RETURNING reply, message = ''`, session, m.ID)
	switch {
	case errors.Is(err, ErrNotFound) || err == nil && reply == nil && taken:
		return Reply{}, ErrNoReply
	case err != nil:
		return Reply{}, err
	case reply == nil:
		return Reply{}, ErrNotTaken
	}
	return *reply, nil
}

// Inbox lists the messages that wait for a session's holder, the oldest first.
func (s *Store) Inbox(ctx context.Context, session string) ([]Message, error) {
	return sqlrow.All(ctx, s.reads, func(m *Message) []any { return []any{&m.ID, decoded(m)} },
		`SELECT id, message FROM bridle_server_messages WHERE session = $1 AND message <> '' AND expires > $2 ORDER BY expires`, session, sqlrow.Now().UnixMicro())
}

// Take erases a message's text, which must come before acting on it. It fails
// with [ErrNotFound] if the message has been taken or withdrawn.
func (s *Store) Take(ctx context.Context, session, id string) error {
	return s.update(ctx, `UPDATE bridle_server_messages SET message = '' WHERE session = $1 AND id = $2 AND message <> ''`, session, id)
}

// Reply answers a message.
func (s *Store) Reply(ctx context.Context, session, id string, reply Reply) error {
	defer s.Hub.Wake(Topic{Results, session})
	return s.retry(ctx, func() error {
		return s.exec(ctx, `UPDATE bridle_server_messages SET reply = $3 WHERE session = $1 AND id = $2`, session, id, encode(reply))
	})
}
