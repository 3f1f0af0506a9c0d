package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent/erase"
	"github.com/bridle/bridle/internal/control/settings"
	"github.com/bridle/bridle/internal/journal"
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
	found, err := h.runtime.Journal.Page(ctx, q.Tenant, q.Principal, q.After, q.Limit)
	return convert(found, func(s journal.Session) SessionInfo { return SessionInfo(s) }), err
}

// SessionInfo returns what is stored of a session, whichever tenant's it is, or
// [ErrNotFound].
func (h *Host) SessionInfo(ctx context.Context, session string) (SessionInfo, error) {
	s, err := h.runtime.Journal.Session(ctx, session)
	return SessionInfo(s), err
}

// Events gives yield a stored session's events in order: those whose number is
// above after, so all of them for 0. It stops at yield's first error, and returns
// that. It checks the hash chain of what it reads. The session may be open
// meanwhile; events that are stored after the call began are left out.
func (h *Host) Events(ctx context.Context, session string, after int64, yield func(event.Event) error) error {
	return h.runtime.Journal.ReadAfter(ctx, session, after, yield)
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
	eraser := erase.Eraser{Stores: h.runtime.Stores, Dirs: h.runtime.Dirs}
	var errs []error
	for _, id := range ids {
		_, err := eraser.Session(ctx, id, time.Time{})
		errs = append(errs, err)
	}
	return errors.Join(append(errs, eraser.Scrub(ctx))...)
}

// convert returns a list of public values for one of internal ones, or the reverse.
func convert[From, To any](items []From, each func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = each(item)
	}
	return converted
}

// Rating is a person's opinion of one of the model's messages. It is kept beside
// the journal, so it can be changed and deleted. The model never sees it.
type Rating struct {
	Session string `json:"session"`
	// Message is the number of an assistant/message event.
	Message int64 `json:"message"`
	// Score is 1 for good, -1 for bad, or 0 for a note alone.
	Score int    `json:"score"`
	Note  string `json:"note,omitempty"`
	// Version is 0 for a new rating. To change or delete one, pass the version
	// that was read: any other fails with [ErrConflict].
	Version int64     `json:"version"`
	Updated time.Time `json:"updated"`
}

// Ratings lists a session's ratings in the order of their messages.
func (h *Host) Ratings(ctx context.Context, session string) ([]Rating, error) {
	stored, err := h.runtime.Journal.Ratings(ctx, session)
	return convert(stored, func(r journal.Rating) Rating { return Rating(r) }), err
}

// PutRating stores a rating, and returns it with its new version.
func (h *Host) PutRating(ctx context.Context, r Rating) (Rating, error) {
	switch {
	case r.Score < -1 || r.Score > 1:
		return Rating{}, errors.New("a score is 1, -1 or 0")
	case len(r.Note) > settings.MaxFeedback:
		return Rating{}, fmt.Errorf("a note is at most %d KiB", settings.MaxFeedback>>10)
	}
	stored, err := h.runtime.Journal.PutRating(ctx, journal.Rating(r))
	if err != nil {
		return Rating{}, err
	}
	return Rating(stored), nil
}

// DeleteRating removes a rating, with its note.
func (h *Host) DeleteRating(ctx context.Context, r Rating) error {
	return h.runtime.Journal.DeleteRating(ctx, journal.Rating(r))
}
