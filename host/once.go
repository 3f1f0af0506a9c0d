package host

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/fold"
)

// RunOnce is [Session.Run] for a turn that the caller names, and may ask for
// any number of times, from any process.
//
// If the turn has ended, RunOnce returns its result and runs nothing. If it was
// left open, and [SessionOptions.KeepTurn] kept it so, it goes on from the
// journal with what is left of its budget. No call starts again, and no reply
// that is in the journal is asked for again; a hook may see an event again.
//
// The result's reason is empty if the turn is not known to have ended, as after
// [ErrHandover] or a failure of the journal. Resume the session and ask again.
func (s *Session) RunOnce(ctx context.Context, id, prompt string) (Result, error) {
	if strings.TrimSpace(id) == "" || !utf8.ValidString(id) {
		return Result{}, fmt.Errorf("%q cannot be a turn's ID", id)
	}
	return s.runTurn(ctx, id, prompt)
}

// Handover makes [Session.RunOnce] return [ErrHandover] in place of its next
// step, now and from now on, so that the step under way loses nothing. It
// returns at once. Close the session when RunOnce has returned.
func (s *Session) Handover() { s.leaving.Store(true) }

// Err is nil while this process can write to the session. It is [ErrLost] once
// the session has been taken away, or may have been.
func (s *Session) Err() error { return s.log.Append() }

// checkHandover runs before each step of a turn with an ID.
func (s *Session) checkHandover(context.Context) error {
	if s.leaving.Load() {
		return ErrHandover
	}
	return nil
}

// leaveOpen stores what a turn has done so far.
func (t *turn) leaveOpen() (Result, error) {
	if err := t.log.Flush(t.closeCalls(false)...); err != nil {
		return Result{}, err
	}
	return Result{}, ErrHandover
}

// repeat returns what the run that ended a turn returned.
func (s *Session) repeat(o fold.Outcome) (Result, error) {
	if err := s.log.Sync(); err != nil { // the fold may be ahead of the disk
		return Result{}, err
	}
	result, err := newResult(o.Reason, o.Answer, o.Spent), errors.New(o.Detail)
	switch {
	case o.Reason == event.Completed:
		err = nil
	case o.Reason == event.Blocked:
		err = marked{err, ErrBlocked}
	case o.Reason == event.Cancelled:
		err = marked{err, context.Canceled}
	case o.Detail == "":
		err = fmt.Errorf("the turn was %s", o.Reason)
	}
	return result, err
}
