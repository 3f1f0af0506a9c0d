package journal

import (
	"context"
	"errors"
	"time"

	"github.com/bridle/bridle/host/event"
)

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
