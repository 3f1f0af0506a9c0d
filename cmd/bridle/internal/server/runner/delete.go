package runner

import (
	"context"
	"errors"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
)

// Delete erases a session. One that is open but idle is closed first. It fails
// with [store.ErrPending] if the session has turns to run, and with [host.ErrHeld]
// if its holder does not let go in time.
func (r *Runner) Delete(ctx context.Context, s store.Session) error {
	const timeout, poll = 10 * time.Second, 25 * time.Millisecond
	if s.Pending > 0 {
		return store.ErrPending
	}
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// A client that leaves must not stop the work halfway.
	detached := context.WithoutCancel(ctx)
	for asked := false; ; asked = true {
		_, err := r.Scrubber.Eraser.Session(detached, s.ID, time.Time{})
		if errors.Is(err, host.ErrNotFound) { // an earlier try got no further, or an application erased it
			err = r.Store.DeleteSession(detached, s.ID)
		}
		switch {
		case err == nil:
			r.Scrubber.request(ctx)
			return nil
		case !errors.Is(err, host.ErrHeld), errors.Is(err, store.ErrPending), waiting.Err() != nil:
			return err
		case asked:
			time.Sleep(poll)
		default:
			_, _ = r.Store.Send(waiting, s.ID, store.Message{Close: true}, timeout) // the next try shows what came of it
		}
	}
}
