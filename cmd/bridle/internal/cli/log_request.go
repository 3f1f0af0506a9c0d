package cli

import (
	"context"
	"errors"
	"io"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
)

// findRequest rebuilds a session's nth request, which --request has asked for.
func findRequest(ctx context.Context, store *journal.Store, id string, n int) (found surface.Request, err error) {
	enough := errors.New("enough")
	state, err := fold.Replay(ctx, store, id, model.NewEncoder, func(_ event.Event, state *fold.State, r surface.Request) error {
		if found = r; state.Meter().Requests == n {
			return enough
		}
		return nil
	})
	if errors.Is(err, enough) {
		return found, nil
	} else if err != nil {
		return found, err
	}
	return found, exit.Usagef(`--request %d: session %s has %s, numbered from 1; "bridle replay %[2]s" lists them`,
		n, id, render.Count(state.Meter().Requests, "request"))
}

// logRequest prints the bytes of a request, and no others. Only for a terminal
// does it spell out control characters, and end the line.
func (a *app) logRequest(ctx context.Context, store *journal.Store, id string, n int) error {
	found, err := findRequest(ctx, store, id, n)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(found.Body())
	if err != nil {
		return err
	}
	if a.stdout.terminal {
		body = []byte(render.Line(string(body)) + "\n")
	}
	_, err = a.stdout.Write(body)
	return err
}
