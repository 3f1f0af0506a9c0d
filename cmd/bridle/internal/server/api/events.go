package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

func (a *API) eventRoutes() {
	route(a, "GET /v1/sessions/{id}/events", "stream-events", http.StatusOK, "Stream a session's events", withSession(a, a.events), func(op *huma.Operation) {
		op.Responses = map[string]*huma.Response{"200": {
			Description: "Server-sent events. A journal's event has its seq as id, and no name. " +
				"One named approval or question has no id, and says that something waits for an answer.",
			Content: map[string]*huma.MediaType{"text/event-stream": {Schema: &huma.Schema{Type: huma.TypeString}}},
		}}
	})
}

type eventQuery struct {
	InSession
	Last   string `header:"Last-Event-ID" doc:"The seq of the last event that was received"`
	After  int64  `query:"after" minimum:"0" doc:"The same, where the header is absent"`
	Follow bool   `query:"follow" default:"true" doc:"If false, the stream ends with the last event so far"`
}

func (a *API) events(ctx context.Context, s store.Session, in *eventQuery) (*huma.StreamResponse, error) {
	stored, err := a.catalog.Own.SessionInfo(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	after := in.After
	if in.Last != "" {
		after, err = strconv.ParseInt(in.Last, 10, 64)
	}
	if err != nil || after < 0 || after > stored.Events {
		return nil, huma.Error422UnprocessableEntity(fmt.Sprintf("Last-Event-ID, or after, is the seq of an event, from 0 to %d; leave it out to start again", stored.Events))
	}
	done, err := a.openStream(ctx)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(c huma.Context) {
		defer done()
		c.SetHeader("Content-Type", "text/event-stream")
		c.SetHeader("Cache-Control", "no-store")
		c.SetHeader("X-Accel-Buffering", "no")
		c.SetStatus(http.StatusOK)
		to := c.BodyWriter().(*responseWriter)
		st := &stream{API: a, session: s.ID, after: after, out: bufio.NewWriter(to), control: http.NewResponseController(to)}
		err := st.run(ctx, in.Follow)
		erased := errors.Is(err, host.ErrNotFound)
		if err != nil && !erased && ctx.Err() == nil && !to.failed && !errors.As(err, new(huma.StatusError)) {
			a.log.Error("a stream failed", "session", s.ID, "error", err)
			panic(http.ErrAbortHandler) // a clean end would pass for the end of the events
		}
	}}, nil
}

// stream reads the journal at its reader's pace, so one page of events is kept for it and nothing waits for it.
type stream struct {
	*API
	session string
	// after is the last event that was sent, and told the waits that were.
	after   int64
	told    []string
	out     *bufio.Writer
	control *http.ResponseController
}

func (s *stream) run(ctx context.Context, follow bool) error {
	grown, stop := s.store.Hub.Watch(store.Topic{Kind: store.Events, Session: s.session})
	defer stop()
	asked, stop := s.store.Hub.Watch(store.Topic{Kind: store.Waits, Session: s.session})
	defer stop()
	tick := time.NewTicker(s.catalog.Limits.KeepAlive)
	defer tick.Stop()
	for waits := true; ; {
		if err := s.catchUp(ctx, waits); err != nil || !follow {
			return err
		}
		waits = false
		select {
		case <-grown:
		case <-asked:
			waits = true
		case <-tick.C:
			if _, err := s.identify(ctx, callerOf(ctx).secret); err != nil {
				return err
			}
			fmt.Fprint(s.out, ": keep-alive\n\n")
		case <-s.closed:
			follow = false
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *stream) catchUp(ctx context.Context, waits bool) (err error) {
	// Waits are read first and sent last, so that each follows the events that led to it.
	var approvals []store.Approval
	var questions []store.Questions
	if waits {
		approvals, err = store.Unanswered[store.Approval](ctx, s.store, s.session)
		if err == nil {
			questions, err = store.Unanswered[store.Questions](ctx, s.store, s.session)
		}
	}
	if err == nil {
		err = s.catalog.Own.Events(ctx, s.session, s.after, s.send)
	}
	if err != nil {
		return err
	}
	if waits {
		s.told = append(tell(s, approvals), tell(s, questions)...)
	}
	if err := s.out.Flush(); err != nil {
		return err
	}
	_ = s.control.Flush() // a failure ends the request's context
	return nil
}

func (s *stream) send(e event.Event) error {
	line, err := e.MarshalJSON()
	if err != nil {
		return err
	}
	s.after = e.Seq
	// Formatting would copy the line, which may be long. The last write reports the failure of any.
	fmt.Fprintf(s.out, "id: %d\ndata: ", e.Seq)
	_, _ = s.out.Write(line)
	_, err = s.out.WriteString("\n\n")
	return err
}

// tell sends the requests that are new to a stream, and returns the IDs of all.
func tell[R store.Request](s *stream, requests []R) (ids []string) {
	for _, r := range requests {
		ids = append(ids, r.Wait().ID)
		if !slices.Contains(s.told, r.Wait().ID) {
			line, _ := json.Marshal(r) // it was stored as JSON
			fmt.Fprintf(s.out, "event: %s\ndata: %s\n\n", r.Kind(), line)
		}
	}
	return ids
}
