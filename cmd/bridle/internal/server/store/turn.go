package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// The states of a turn.
const (
	Queued  = "queued"
	Running = "running"
	Ended   = "ended"
)

// The reasons for which a turn is not accepted.
var (
	ErrOtherPrompt = errors.New("the key was used for another prompt")
	ErrQueueFull   = errors.New("the session has too many queued turns")
	ErrTenantFull  = errors.New("the tenant has too many running turns")
)

// Turn is an accepted turn.
type Turn struct {
	ID      string    `json:"id" doc:"Also the id in the turn's turn/start and turn/end events"`
	Session string    `json:"session"`
	State   string    `json:"state" enum:"queued,running,ended"`
	Created time.Time `json:"created"`
	Outcome

	// Cancelled says that the holder is to stop it.
	Cancelled bool `json:"-"`
	number    int64
	digest    string
}

// Outcome is how a turn ended.
type Outcome struct {
	Reason event.Reason `json:"reason,omitempty" doc:"As in the turn/end event"`
	Detail string       `json:"detail,omitempty" doc:"What ended a turn that was not completed"`
	Text   string       `json:"text,omitempty" doc:"The model's last answer"`
	Steps  int          `json:"steps,omitempty"`
	Usage  *event.Usage `json:"usage,omitempty"`
}

const turnColumns = `id, session, state, created, outcome, cancelled, number, digest`

func (t *Turn) fields() []any {
	return []any{&t.ID, &t.Session, &t.State, sqlrow.Time(&t.Created), decoded(&t.Outcome), &t.Cancelled, &t.number, &t.digest}
}

// Quota bounds the turns that are accepted.
type Quota struct {
	// Running is for a tenant, and Queued for a session, behind its running turn.
	Running, Queued int64
}

// Accept returns once a turn is durable. If the session has had a turn with the
// same key, which may be empty for none, it returns that one.
func (s *Store) Accept(ctx context.Context, session, key, prompt string, quota Quota) (Turn, error) {
	t := Turn{ID: newID(), Session: session, State: Queued, Created: sqlrow.Now()}
	if key != "" {
		t.ID = digest(session, key)[:32]
	}
	t.digest = digest(t.ID, prompt)
	repeated := errors.New("repeated")
	err := s.transactAndDispatch(ctx, session, func(ctx context.Context, tx *sql.Tx) error {
		counted, err := one(ctx, tx, func(s *Session) []any { return []any{&s.Tenant, &s.Turns, &s.Pending} },
			`UPDATE bridle_server_sessions SET turns = turns + 1, pending = pending + 1 WHERE id = $1 RETURNING tenant, turns, pending`, session)
		if err != nil {
			return err
		}
		switch first, err := turnIn(ctx, tx, session, t.ID); {
		case err == nil && first.digest != t.digest:
			return ErrOtherPrompt
		case err == nil:
			t = first
			return repeated
		case !errors.Is(err, ErrNotFound):
			return err
		}
		if err := quota.check(ctx, tx, counted); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO bridle_server_turns VALUES ($1, $2, $3, $4, $5, 'queued', FALSE, '', $6)`,
			session, counted.Turns, t.ID, t.digest, encode(prompt), t.Created.UnixMicro())
		return err
	})
	if errors.Is(err, repeated) {
		return t, nil
	}
	return t, err
}

// check takes a session whose new turn has been counted.
func (q Quota) check(ctx context.Context, tx *sql.Tx, s Session) error {
	if s.Pending-1 > q.Queued {
		return ErrQueueFull
	} else if s.Pending > 1 {
		return nil
	}
	running, err := one(ctx, tx, sqlrow.Only[int64], `SELECT count(*) FROM bridle_server_sessions WHERE tenant = $1 AND pending > 0`, s.Tenant)
	if err == nil && running > q.Running {
		return ErrTenantFull
	}
	return err
}

func turnIn(ctx context.Context, from sqlrow.Querier, session, id string) (Turn, error) {
	return one(ctx, from, (*Turn).fields, `SELECT `+turnColumns+` FROM bridle_server_turns WHERE session = $1 AND id = $2`, session, id)
}

// Turn returns one of a session's turns.
func (s *Store) Turn(ctx context.Context, session, id string) (Turn, error) {
	return turnIn(ctx, s.reads, session, id)
}

// Turns lists a session's turns in order, from behind the one called after, if that is given.
func (s *Store) Turns(ctx context.Context, session, after string, limit int) (_ []Turn, err error) {
	var last Turn
	if after != "" {
		last, err = s.Turn(ctx, session, after)
		if err != nil {
			return nil, err
		}
	}
	return sqlrow.All(ctx, s.reads, (*Turn).fields,
		`SELECT `+turnColumns+` FROM bridle_server_turns WHERE session = $1 AND number > $2 ORDER BY number LIMIT $3`, session, last.number, limit)
}

// Claim marks a session's first pending turn as running, and returns it. The
// prompt is empty if it has been erased.
func (s *Store) Claim(ctx context.Context, session string) (t Turn, prompt string, err error) {
	const first = `SELECT id FROM bridle_server_turns WHERE session = $1 AND state <> 'ended' ORDER BY number LIMIT 1`
	for {
		id, err := one(ctx, s.reads, sqlrow.Only[string], first, session)
		if err != nil {
			return t, "", err
		}
		t, err = returning(ctx, s, func(t *Turn) []any { return append(t.fields(), decoded(&prompt)) },
			`UPDATE bridle_server_turns SET state = 'running' WHERE session = $1 AND id = $2 AND state <> 'ended' RETURNING `+turnColumns+`, prompt`, session, id)
		if !errors.Is(err, ErrNotFound) { // or else it was cancelled just now
			return t, prompt, err
		}
	}
}

// Erase removes a turn's prompt, which the journal now has as the hooks left it.
func (s *Store) Erase(ctx context.Context, session, id string) error {
	defer s.emptyLogSoon()
	return s.exec(ctx, `UPDATE bridle_server_turns SET prompt = '' WHERE session = $1 AND id = $2`, session, id)
}

// End ends a turn, or with no ID all of a session's that are pending.
func (s *Store) End(ctx context.Context, session, id string, outcome Outcome) error {
	defer s.emptyLogSoon()
	defer s.Hub.Wake(Topic{Results, session})
	return s.transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return endTurns(ctx, tx, session, id, `state <> 'ended'`, outcome)
	})
}

// Cancel stops a turn, or with no ID all of a session's that are pending.
// One that is queued ends here, and never reaches the journal.
func (s *Store) Cancel(ctx context.Context, session, id string) error {
	defer s.emptyLogSoon()
	defer s.Hub.Wake(Topic{Results, session})
	return s.transactAndDispatch(ctx, session, func(ctx context.Context, tx *sql.Tx) error {
		err := endTurns(ctx, tx, session, id, `state = 'queued'`, Outcome{Reason: event.Cancelled, Detail: "cancelled before it began"})
		if err == nil {
			_, err = tx.ExecContext(ctx, `UPDATE bridle_server_turns SET cancelled = TRUE WHERE session = $1 AND $2 IN ('', id) AND state = 'running'`, session, id)
		}
		return err
	})
}

func endTurns(ctx context.Context, tx *sql.Tx, session, id, which string, outcome Outcome) error {
	const count = `UPDATE bridle_server_sessions SET pending = pending - $2 WHERE id = $1`
	if _, err := tx.ExecContext(ctx, count, session, 0); err != nil { // locks the row
		return err
	}
	ended, err := sqlrow.All(ctx, tx, sqlrow.Only[string],
		`UPDATE bridle_server_turns SET state = 'ended', prompt = '', outcome = $3 WHERE session = $1 AND $2 IN ('', id) AND `+which+` RETURNING id`,
		session, id, encode(outcome))
	if err == nil {
		_, err = tx.ExecContext(ctx, count, session, len(ended))
	}
	return err
}
