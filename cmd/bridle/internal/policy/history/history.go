// Package history reads past sessions, from a journal or from exports, and
// groups what happened in them by cause. Backtests and reports stand on it.
package history

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/rule"
)

// History is some sessions, and the part of them that counts.
type History struct {
	Sources []Source
	Filter
}

// Filter picks events. An empty field matches all.
type Filter struct {
	// Since is the first moment that counts, and Until the first that does not.
	Since, Until time.Time
	// Workspace is a folder at or above a session's workspace, in which * matches anything.
	Workspace string
}

// Counts reports whether a moment lies in the filter's time.
func (f Filter) Counts(t time.Time) bool {
	return !t.Before(f.Since) && (f.Until.IsZero() || t.Before(f.Until))
}

func (f Filter) matchesWorkspace(workspace string) bool {
	slashed := strings.NewReplacer(`\`, "/").Replace // the session may be one from Windows
	return f.Workspace == "" || rule.MatchName(strings.TrimSuffix(slashed(f.Workspace), "/")+"/*", slashed(workspace)+"/")
}

// Coverage says what a result rests on.
type Coverage struct {
	// Sessions leaves out those of sub-agents, which count with their parents.
	Sessions int `json:"sessions"`
	// Unread are the sources of which nothing was counted.
	Unread []Unread `json:"unread"`
}

// Unread is a source that is damaged, or cannot be read.
type Unread struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}

// Reader takes in one session, with its sub-agents' events in their places.
type Reader interface {
	// Read gets every event, also those outside the filter's time.
	Read(context.Context, event.Event) error
	// Keep is called at the end, if the session is whole and some of it counts.
	Keep()
}

// batch is a run of one source's events.
type batch struct {
	events []event.Event
	// last is set at the source's end, and then err says if it failed.
	last bool
	err  error
}

var errFiltered = errors.New("the session is in another workspace")

// Each gives each session to a reader of its own, one after another. Events are
// read and decoded a little ahead, on another goroutine.
func (h History) Each(ctx context.Context, begin func() Reader) (Coverage, error) {
	ctx, stop := context.WithCancel(ctx)
	batches := make(chan batch, 4)
	go h.send(ctx, batches)
	defer func() {
		stop()
		for open := true; open; { // until the sender has let go of its source
			_, open = <-batches
		}
	}()

	coverage := Coverage{Unread: []Unread{}}
	for _, source := range h.Sources {
		reader, counts := begin(), false
		var b batch
		for !b.last {
			b = <-batches
			if ctx.Err() != nil {
				return coverage, context.Cause(ctx)
			}
			for _, e := range b.events {
				counts = counts || h.Counts(e.Time)
				if err := reader.Read(ctx, e); err != nil {
					return coverage, err
				}
			}
		}
		if b.err == nil && counts {
			coverage.Sessions++
			reader.Keep()
		} else if b.err != nil && !errors.Is(b.err, errFiltered) {
			coverage.Unread = append(coverage.Unread, Unread{source.Name, b.err.Error()})
		}
	}
	return coverage, nil
}

func (h History) send(ctx context.Context, batches chan<- batch) {
	const size = 256
	defer close(batches)
	for _, source := range h.Sources {
		var events []event.Event
		err := source.Walk(ctx, func(e event.Event) error {
			if start, ok := e.Data.(event.SessionStart); ok && !h.matchesWorkspace(start.Workspace) {
				return errFiltered
			}
			events = append(events, e)
			if len(events) == size {
				batches <- batch{events: events}
				events = make([]event.Event, 0, size)
			}
			return ctx.Err()
		})
		batches <- (batch{events, true, err})
		if ctx.Err() != nil {
			return
		}
	}
}
