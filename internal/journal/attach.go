package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
)

// Foreign reports whether the session is another agent's: only those have a
// hyphen in their ID.
func (s Session) Foreign() bool { return strings.Contains(s.ID, "-") }

// Attach holds a foreign session, whose ID the caller makes, and waits while
// another process has it. The session may be new: then [Log.Len] is 0. Stored
// events are not folded, so the cost does not grow with them; see [Log.Back].
func (s *Store) Attach(ctx context.Context, id string, readers Readers) (*Log, error) {
	const shortest, longest = 2 * time.Millisecond, 20 * time.Millisecond
	if filepath.Base(id) != id || !(Session{ID: id}).Foreign() {
		return nil, fmt.Errorf("%q cannot be a session's ID", id)
	}
	l, err := s.hold(id, readers)
	for poll := shortest; errors.Is(err, ErrHeld); poll = min(poll+poll/8, longest) {
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for session %s: %w", id, context.Cause(ctx))
		case <-time.After(poll):
			l, err = s.hold(id, readers)
		}
	}
	if err != nil {
		return nil, err
	}
	heads, err := query(ctx, s, func(r *record) []any { return []any{&r.seq, &r.hash} }, `SELECT last_seq, last_hash FROM bridle_sessions WHERE id = $1`, id)
	if err != nil {
		return nil, errors.Join(err, l.hold.release())
	} else if len(heads) > 0 {
		l.last = heads[0]
	}
	return l, nil
}

// Len returns the number of the latest event.
func (l *Log) Len() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last.seq
}

// Back yields the stored events of some types that follow event number after,
// the latest first. Each is checked against its own hash; only [Store.Read]
// checks the whole chain.
func (l *Log) Back(ctx context.Context, after int64, types ...event.Data) iter.Seq2[event.Event, error] {
	marks, names := []string{"NULL"}, []any{}
	for i, data := range types {
		marks = append(marks, fmt.Sprint("$", i+5))
		names = append(names, data.Type())
	}
	statement := `SELECT seq, time, type, data, hash, (SELECT hash FROM bridle_events WHERE session = $1 AND seq = e.seq - 1)
		FROM bridle_events e WHERE session = $1 AND seq > $2 AND seq < $3 AND type IN (` + strings.Join(marks, ", ") + `) ORDER BY seq DESC LIMIT $4`
	return func(yield func(event.Event, error) bool) {
		// Most callers want only the latest event, so the pages start small.
		for before, limit := int64(math.MaxInt64), 1; ; limit = min(4*limit, page) {
			rows, err := query(ctx, l.store, (*link).fields, statement, append([]any{l.id, after, before, limit}, names...)...)
			if err != nil {
				yield(event.Event{}, err)
			}
			for _, r := range rows {
				if e, err := r.checked(l.id); !yield(e, err) || err != nil {
					return
				}
				before = r.seq
			}
			if len(rows) < limit {
				return
			}
		}
	}
}

// link is a record with the hash of the one before it.
type link struct {
	record
	previous []byte
}

func (r *link) fields() []any { return []any{&r.seq, &r.time, &r.kind, &r.data, &r.hash, &r.previous} }

func (r *link) checked(session string) (event.Event, error) {
	if !bytes.Equal(r.hash, r.sum(session, r.previous)) {
		return event.Event{}, damaged(session, fmt.Sprint("event ", r.seq), "does not match its hash")
	}
	return r.event(session)
}
