package journal

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/bridle/bridle/host/event"
)

// errClash says that a stored session has the ID of an imported one, and other events.
var errClash = errors.New("the stored session differs")

// Import stores an exported session with its hashes unchanged, and returns how
// many events and ratings were new. What is stored already stays, so a later
// export of a session adds only its end. It stores all of that or nothing.
func (s *Store) Import(ctx context.Context, from *ExportReader) (added int, err error) {
	tx, err := s.engine.begin(ctx)
	if err != nil {
		return 0, advise(err)
	}
	im := importer{store: s, tx: tx, held: map[string]*Log{}}
	defer func() {
		_ = tx.Rollback() // it fails after a commit
		for _, l := range im.held {
			err = errors.Join(err, l.Close())
		}
	}()
	err = from.walk(im.event, im.rating)
	if err == nil {
		err = im.flush()
	}
	if err == nil {
		err = tx.Commit()
	}
	if err != nil {
		return 0, advise(err)
	}
	return im.added, nil
}

type importer struct {
	store *Store
	tx    *sql.Tx
	// held are the sessions that have got new events.
	held map[string]*Log
	// pending holds the events that have yet to be sent.
	pending batch
	added   int
}

func (im *importer) event(r record, e event.Event) error {
	if im.held[e.Session] == nil {
		var stored []byte
		err := im.tx.QueryRow(im.store.engine.dialect(`SELECT hash FROM bridle_events WHERE session = $1 AND seq = $2`), e.Session, r.seq).Scan(&stored)
		switch {
		case err == nil && !bytes.Equal(stored, r.hash):
			return fmt.Errorf("%w: %s has gone another way here since event %d; to keep both, fork it where it came from, and export the fork",
				errClash, e.Session, r.seq)
		case !errors.Is(err, sql.ErrNoRows):
			return err
		}
		l, err := im.store.hold(e.Session, Readers{})
		if err != nil {
			return err
		}
		im.held[e.Session] = l
	}
	if e.Session != im.pending.session || len(im.pending.records) == page || im.pending.size >= groupBytes {
		if err := im.flush(); err != nil {
			return err
		}
		im.pending = batch{session: e.Session, hold: im.held[e.Session].hold}
	}
	im.pending.add(r, e)
	im.added++
	return nil
}

func (im *importer) flush() error {
	if len(im.pending.records) == 0 {
		return nil
	}
	return im.store.engine.append(im.tx, &im.pending)
}

// rating keeps the later of two versions.
func (im *importer) rating(r Rating) error {
	e := im.store.engine
	result, err := im.tx.Exec(e.dialect(`INSERT INTO bridle_ratings AS r VALUES ($1, $2, $3, $4, $5, $6, FALSE) ON CONFLICT (session, message)
		DO UPDATE SET score = $3, note = $4, version = $5, updated = $6, deleted = FALSE WHERE r.version < $5`),
		r.Session, r.Message, r.Score, e.exact(r.Note), r.Version, r.Updated.UnixMicro())
	if err != nil {
		return err
	}
	n, err := result.RowsAffected()
	im.added += int(n)
	return err
}

// Copy stores a new session: the events of another up to the given number, with
// their numbers, times and blobs, and then more. It stores all of that or nothing.
func (s *Store) Copy(ctx context.Context, from string, through int64, more ...event.Data) (id string, err error) {
	b := &batch{session: newID()}
	var last record
	add := func(e event.Event) (err error) {
		last, err = newRecord(b.session, last, e.Time, e.Data)
		b.add(last, e)
		return err
	}
	_, err = s.span(ctx, from, 0, max(through, 1), func(_ record, e event.Event) error {
		if err := s.loadBlobs(ctx, e); err != nil {
			return err
		}
		return add(e)
	})
	for i := 0; i < len(more) && err == nil; i++ {
		err = add(event.Event{Time: time.Now(), Data: more[i]})
	}
	if err != nil {
		return "", err
	}
	b.hold, err = s.engine.hold(b.session)
	if err == nil {
		err = errors.Join(s.writer.write(b), b.hold.release())
	}
	if err != nil {
		return "", advise(err)
	}
	return b.session, nil
}
