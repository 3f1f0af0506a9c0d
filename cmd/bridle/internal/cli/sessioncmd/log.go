package sessioncmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
)

func (a commands) logCommand() *cobra.Command {
	var decisions bool
	var request int
	cmd := &cobra.Command{
		Use:   "log ID",
		Short: "Show what happened in a session",
		Long: `Show what happened in a session, with the number of each event. ID may be the
start of an ID, or "last" for this workspace's latest session.`,
	}
	a.onSession(cmd, func(ctx context.Context, store *journal.Store, s journal.Session) error {
		if cmd.Flags().Changed("request") {
			return a.logRequest(ctx, store, s.ID, request)
		}
		if a.JSON {
			return a.logJSON(ctx, store, s, decisions)
		}
		return a.logStory(ctx, store, s, decisions)
	})
	cmd.Flags().BoolVar(&decisions, "decisions", false, "show only what the gate and the hooks decided")
	a.JSONFlag(cmd, "one JSON object for each event")
	cmd.Flags().IntVar(&request, "request", 0, "print exactly what the model was sent in request `N`")
	cmd.MarkFlagsMutuallyExclusive("request", "decisions")
	return cmd
}

func (a commands) logJSON(ctx context.Context, store *journal.Store, s journal.Session, onlyDecisions bool) error {
	return store.Read(ctx, s.ID, func(e event.Event) error {
		_, ofGate := e.Data.(event.GateDecision)
		_, ofHook := e.Data.(event.HookDecision)
		if onlyDecisions && !ofGate && !ofHook {
			return nil
		}
		return render.JSON(a.Stdout, e)
	})
}

func (a commands) logStory(ctx context.Context, store *journal.Store, s journal.Session, onlyDecisions bool) error {
	story := render.Story{View: render.Full}
	if onlyDecisions {
		story.View = render.Decisions
	}
	a.Stdout.Line(render.Strong, "session %s · %s · %s", s.ID, s.Created.Local().Format(time.DateTime), render.Count(int(s.Events), "event"))
	width := len(strconv.FormatInt(s.Events, 10))
	show := func(number string, rows []render.Row) error {
		for _, row := range rows {
			line := a.Stdout.Paint(render.Quiet, fmt.Sprintf("%*s", width, number)) + " " + a.Stdout.Format(row)
			fmt.Fprintln(a.Stdout, strings.TrimRight(line, " "))
			number = ""
		}
		return a.Stdout.Err()
	}
	err := store.Read(ctx, s.ID, func(e event.Event) error { return show(strconv.FormatInt(e.Seq, 10), story.Tell(e)) })
	if err != nil {
		return err
	}
	return show("", story.Pending())
}

// findRequest rebuilds a session's nth request, which --request has asked for.
func findRequest(ctx context.Context, store *journal.Store, id string, n int) (found surface.Request, err error) {
	enough := errors.New("enough")
	state, err := fold.Replay(ctx, store, id, model.NewEncoder, func(_ event.Event, state *fold.State, r surface.Request) error {
		found = r
		if state.Meter().Requests == n {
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
func (a commands) logRequest(ctx context.Context, store *journal.Store, id string, n int) error {
	found, err := findRequest(ctx, store, id, n)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(found.Body())
	if err != nil {
		return err
	}
	if a.Stdout.Terminal {
		body = []byte(render.Line(string(body)) + "\n")
	}
	_, err = a.Stdout.Write(body)
	return err
}
