// Package runner holds sessions for the server. It takes a session's accepted
// turns in order and serves its messages, and knows nothing of HTTP.
//
// Start at [Runner.Run], which opens a session and gives it to a holder. [Local]
// calls it in a single server, and a worker does in a fleet.
package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync"
	"sync/atomic"

	"github.com/bridle/bridle/cmd/bridle/internal/server/catalog"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
)

// MaxIdleSessions is the usual [Runner.MaxIdle].
const MaxIdleSessions = 256

// Runner is safe for concurrent use.
type Runner struct {
	Store   *store.Store
	Catalog *catalog.Catalog
	Log     *slog.Logger
	// MaxIdle is the number of open sessions above which an idle one is closed at once.
	MaxIdle int64
	// Opening, if set, has room for as many sessions as may be opened at once.
	Opening chan struct{}
	// Scrubber is needed only by [Runner.Delete].
	Scrubber *Scrubber

	Counts Counts
}

// Create starts a session's journal, and stores its settings. Nobody holds it afterwards.
func (r *Runner) Create(ctx context.Context, choice catalog.Choice, restriction event.Restriction) (store.Session, error) {
	opts := choice.Options
	opts.Restriction = restriction
	session, err := choice.Host.NewSession(ctx, opts)
	if err == nil {
		err = session.Close()
	}
	if err != nil {
		return store.Session{}, err
	}
	owner := store.Owner{Tenant: opts.Tenant, Principal: opts.Principal}
	return r.Store.AddSession(ctx, store.Session{ID: session.ID(), Owner: owner, Recipe: choice.Recipe, Workspace: choice.Workspace})
}

// Run holds a session until it has no more work, and returns at once if it has
// none. To end ctx drains: the step under way gets the drain's time to finish,
// and its turn is left open for the next holder.
//
// After an error the session still has work, so call Run again later. It is
// [host.ErrHandover] after a drain, and [host.ErrHeld] if there is another holder.
// Work that is stored while Run returns needs another call, too.
func (r *Runner) Run(ctx context.Context, id string) (err error) {
	woken, stop := r.Store.Hub.Watch(store.Topic{Kind: store.Work, Session: id})
	defer stop()
	settings, err := r.Store.Session(ctx, id)
	if errors.Is(err, store.ErrNotFound) { // it has been deleted
		return nil
	} else if err != nil {
		return err
	}
	if settings.Pending == 0 {
		if inbox, err := r.Store.Inbox(ctx, id); err != nil || len(inbox) == 0 {
			return err
		}
	}
	h := &holder{Runner: r, id: id, draining: ctx.Done()}
	if err := h.open(ctx, settings); errors.As(err, new(permanentError)) {
		return r.abandon(ctx, id, err)
	} else if err != nil {
		return err
	}
	r.Counts.Held.Add(1)
	defer r.Counts.Held.Add(-1)
	defer func() { err = errors.Join(err, h.session.Close()) }()
	if err := r.Store.Sweep(ctx, id); err != nil {
		return err
	}
	return h.serve(context.WithoutCancel(ctx), woken)
}

// permanentError is a failure to open a session that waiting would not cure.
type permanentError struct{ error }

func (h *holder) open(ctx context.Context, settings store.Session) error {
	if h.Opening != nil {
		select {
		case h.Opening <- struct{}{}:
			defer func() { <-h.Opening }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	choice, err := h.Catalog.Choose(settings.Tenant, settings.Principal, settings.Recipe, settings.Workspace)
	if err == nil {
		_, err = os.Stat(choice.Options.Workspace)
	}
	if errors.Is(err, catalog.ErrNotOffered) || errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) {
		return permanentError{err}
	} else if err != nil { // a shared volume may fail for a moment
		return err
	}
	stored, err := choice.Host.SessionInfo(ctx, h.id)
	if err == nil && stored.Workspace != choice.Options.Workspace {
		return permanentError{fmt.Errorf("the workspace %q is now another folder", settings.Workspace)}
	}
	if err == nil {
		opts := choice.Options
		opts.KeepTurn, opts.OnEvent, opts.Asker, opts.Approvers = true, h.onEvent, h.ask, []host.Approver{h.approve}
		h.commands, h.approveEscapes = choice.Host.Commands(), choice.ApproveEscapes
		h.session, err = choice.Host.Resume(ctx, h.id, opts)
	}
	if errors.Is(err, host.ErrNotFound) || errors.Is(err, host.ErrRecipe) || errors.Is(err, journal.ErrDamaged) {
		return permanentError{err}
	}
	return err
}

// abandon fails all the work of a session that cannot be opened.
func (r *Runner) abandon(ctx context.Context, id string, cause error) error {
	r.Log.Error("a session cannot be opened", "session", id, "error", cause)
	why := fmt.Sprintf("the session cannot be opened: %v; start a new one, or tell the operator", cause)
	inbox, err := r.Store.Inbox(ctx, id)
	for _, m := range inbox {
		err = errors.Join(err, r.Store.Reply(ctx, id, m.ID, store.Reply{Refusal: store.Invalid, Text: why}))
	}
	return errors.Join(err, r.Store.End(ctx, id, "", store.Outcome{Reason: event.Failed, Detail: why}))
}

// Counts say what the runner is doing, and has done.
type Counts struct {
	Held, Running, Waiting           atomic.Int64
	Steps, InputTokens, OutputTokens atomic.Int64
	// Takeovers is counted by a fleet's worker.
	Takeovers atomic.Int64

	mu    sync.Mutex
	ended map[event.Reason]int64
}

// End counts a turn that has ended.
func (c *Counts) End(reason event.Reason) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended == nil {
		c.ended = map[event.Reason]int64{}
	}
	c.ended[reason]++
}

// Ended returns the turns by their reason. The usual reasons start at zero,
// since Prometheus's rate() misses the first count of a new series.
func (c *Counts) Ended() map[event.Reason]int64 {
	ended := map[event.Reason]int64{event.Completed: 0, event.Blocked: 0, event.OutOfBudget: 0, event.Unfinished: 0, event.Cancelled: 0, event.Failed: 0}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(ended, c.ended)
	return ended
}
