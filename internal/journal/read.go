package journal

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/db/sqlrow"
)

// Events are read a page at a time. A page ends after this many events, or with
// the one that takes it past this many bytes.
const page, pageBytes = 256, 128 << 10

// Read gives a session's events to yield in order, until that fails. It checks
// the hash chain as it goes, and stops with [ErrDamaged] where the chain breaks.
// It may be used while another process holds the session.
func (s *Store) Read(ctx context.Context, id string, yield func(event.Event) error) error {
	return s.ReadAfter(ctx, id, 0, yield)
}

// ReadAfter is [Store.Read] for the events that follow number after. It takes
// that event's hash on trust.
func (s *Store) ReadAfter(ctx context.Context, id string, after int64, yield func(event.Event) error) error {
	_, err := s.span(ctx, id, max(after, 0), math.MaxInt64, func(_ record, e event.Event) error { return yield(e) })
	return err
}

// span reads the events that follow number after, up to number through. It also
// gives each as it is stored, and returns the last.
func (s *Store) span(ctx context.Context, id string, after, through int64, yield func(record, event.Event) error) (last record, err error) {
	head, err := s.Session(ctx, id)
	through = min(through, head.Events)
	if err != nil || after >= through {
		return last, err
	}
	for next, wanted := max(after, 1), page; next <= through; {
		records, size, err := s.readPage(ctx, id, next, min(next+int64(wanted)-1, through))
		if err != nil {
			return last, err
		}
		if len(records) == 0 {
			return last, s.missing(ctx, id, fmt.Sprint("event ", next))
		}
		// Postgres sends all that is asked for, so ask for about as many as will fit.
		wanted = min(1+len(records)*pageBytes/(1+size), page)
		for _, r := range records {
			switch {
			case r.seq != next:
				return last, damaged(id, fmt.Sprint("event ", next), "is missing")
			case r.seq == after: // it is read only for its hash
			case !bytes.Equal(r.hash, r.sum(id, last.hash)) || r.seq == head.Events && hex.EncodeToString(r.hash) != head.Head:
				return last, damaged(id, fmt.Sprint("event ", next), "does not match its hash")
			default:
				e, err := r.event(id)
				if err == nil {
					err = yield(r, e)
				}
				if err != nil {
					return last, err
				}
			}
			last, next = r, next+1
		}
	}
	return last, nil
}

// missing returns the error for a part of a session that was not found: the session
// has been erased meanwhile, or else is damaged.
func (s *Store) missing(ctx context.Context, session, part string) error {
	_, err := s.Session(ctx, session)
	return cmp.Or(err, damaged(session, part, "is missing"))
}

func damaged(session, part, how string) error {
	return fmt.Errorf("%w: %s of session %s %s; restore the journal from a backup, or start a new session", ErrDamaged, part, session, how)
}

// readPage returns the events with numbers from first to last, or as many as
// fill a page, and the size of their data.
func (s *Store) readPage(ctx context.Context, id string, first, last int64) (records []record, size int, err error) {
	statement := s.engine.dialect(`SELECT seq, time, type, data, hash FROM bridle_events WHERE session = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq`)
	fields := func(r *record) []any { return []any{&r.seq, &r.time, &r.kind, &r.data, &r.hash} }
	full := func(r record) bool {
		size += len(r.data)
		return size >= pageBytes
	}
	err = s.reading(ctx, func() (err error) {
		size = 0
		records, err = sqlrow.Until(ctx, s.db, fields, full, statement, id, first, last)
		return err
	})
	return records, size, err
}

// Start returns a session's first event.
func (s *Store) Start(ctx context.Context, id string) (start event.SessionStart, err error) {
	_, err = s.span(ctx, id, 0, 1, func(_ record, e event.Event) error {
		start, _ = e.Data.(event.SessionStart)
		return nil
	})
	return start, err
}

// ErrNoEvent says that a session has no event with some number.
var ErrNoEvent = errors.New("no such event")

// Event reads one of the session's events back, and checks it against its hash.
func (l *Log) Event(ctx context.Context, seq int64) (found event.Event, err error) {
	err = l.Sync()
	if err == nil && seq > 0 {
		_, err = l.store.span(ctx, l.id, seq-1, seq, func(_ record, e event.Event) error {
			found = e
			return nil
		})
	}
	if err == nil && found.Data == nil {
		err = ErrNoEvent
	}
	return found, err
}
