package guest

import (
	"context"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
)

// Session is what guests can reach of the session that calls them.
type Session struct {
	Gate  *gate.Gate
	State *fold.State
	// Store holds the other sessions.
	Store *journal.Store
	// Propose, if set, stores a guest's text as a candidate memory, and returns its ID.
	Propose func(ctx context.Context, guest, text string) (string, error)
	// Log, if set, gets the lines of guests' logs. They are not journaled, since a
	// hook may log what it is about to redact.
	Log func(guest, text string)
	// Warn, if set, tells the user of a fault in a file that a guest has read.
	Warn func(event.Notice)
	// OnRun, if set, is told of each run of a guest.
	OnRun func(Run)
}

type sessionKey struct{}

// With returns a context under which guests can be called. Guests are shared
// by sessions, so the session travels with the call.
func (s *Session) With(ctx context.Context) context.Context {
	return context.WithValue(ctx, sessionKey{}, s)
}
