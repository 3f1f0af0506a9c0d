package host

import (
	"context"
	"errors"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/erase"
)

// SessionInfo describes a stored session.
type SessionInfo struct {
	ID        string `json:"id"`
	Workspace string `json:"workspace"`
	Tenant    string `json:"tenant,omitempty"`
	Principal string `json:"principal,omitempty"`
	// Parent is the session of which this is a sub-agent.
	Parent string `json:"parent,omitempty"`
	// Title is the start of the first prompt.
	Title   string    `json:"title"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	// Events is the number of the last event, and Head its hash in hex.
	Events int64  `json:"events"`
	Head   string `json:"head"`
}

// SessionQuery picks a page of one tenant's sessions.
type SessionQuery struct {
	// Tenant must match exactly, also if it is empty.
	Tenant string
	// Principal, if set, leaves out the sessions of others.
	Principal string
	// After is the ID of the last session of the page before, which must not have been erased.
	After string
	// Limit is the size of the page, by default 100.
	Limit int
}

// Sessions lists stored sessions, the newest first, without those of
// sub-agents. A page that is not full is the last.
func (h *Host) Sessions(ctx context.Context, q SessionQuery) ([]SessionInfo, error) {
	if q.Limit <= 0 {
		q.Limit = 100
	}
	found, err := h.store.Page(ctx, q.Tenant, q.Principal, q.After, q.Limit)
	page := make([]SessionInfo, len(found))
	for i, s := range found {
		page[i] = SessionInfo(s)
	}
	return page, err
}

// SessionInfo returns what is stored of a session, whichever tenant's it is, or
// [ErrNotFound].
func (h *Host) SessionInfo(ctx context.Context, session string) (SessionInfo, error) {
	s, err := h.store.Session(ctx, session)
	return SessionInfo(s), err
}

// Events gives yield a stored session's events in order: those whose number is
// above after, so all of them for 0. It stops at yield's first error, and returns
// that. It checks the hash chain of what it reads. The session may be open
// meanwhile; events that are stored after the call began are left out.
func (h *Host) Events(ctx context.Context, session string, after int64, yield func(event.Event) error) error {
	return h.store.ReadAfter(ctx, session, after, yield)
}

// DeleteSessions erases stored sessions for good, whichever tenant's they are. Each
// goes with its sub-agents' sessions, its ratings, its /tmp, an isolated memory,
// and the memories that it proposed and nobody has reviewed. Its forks stay.
//
// It goes on past a session that fails, such as with [ErrHeld] because it is open or
// with [ErrNotFound], and joins the errors.
//
// On SQLite it then rewrites the journal's file, so that no trace of the text
// stays. Writes wait for that, so erase many sessions in one call. Postgres keeps
// the bytes of deleted rows until it uses their space again.
func (h *Host) DeleteSessions(ctx context.Context, ids ...string) error {
	eraser := erase.Eraser{Stores: h.stores(), Dirs: h.places}
	var errs []error
	for _, id := range ids {
		_, err := eraser.Session(ctx, id, time.Time{})
		errs = append(errs, err)
	}
	return errors.Join(append(errs, eraser.Scrub(ctx))...)
}
