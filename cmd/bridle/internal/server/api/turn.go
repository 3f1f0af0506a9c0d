package api

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
)

const (
	noTurn = "the session has no such turn; GET its turns to list them"
	// replyTimeout is how long a steer or a command waits for the session's holder.
	replyTimeout = time.Minute
)

func (a *API) turnRoutes() {
	route(a, "POST /v1/sessions/{id}/turns", "create-turn", http.StatusAccepted, "Accept a turn, which runs after those before it", withSession(a, a.createTurn))
	route(a, "GET /v1/sessions/{id}/turns", "list-turns", http.StatusOK, "List a session's turns in order", withSession(a, a.listTurns))
	route(a, "GET /v1/sessions/{id}/turns/{turn}", "get-turn", http.StatusOK, "Describe a turn, or wait for its end", withSession(a, a.getTurn))
	route(a, "POST /v1/sessions/{id}/turns/{turn}/cancel", "cancel-turn", http.StatusAccepted, "Cancel one turn", withSession(a, a.cancelTurn))
	route(a, "POST /v1/sessions/{id}/cancel", "cancel-turns", http.StatusAccepted, "Cancel the running turn and the queued ones",
		withSession(a, func(ctx context.Context, s store.Session, _ *InSession) (*nothing, error) {
			return nil, a.store.Cancel(ctx, s.ID, "")
		}))
	route(a, "POST /v1/sessions/{id}/steer", "steer-turn", http.StatusNoContent, "Give the running turn more text, for its next step", withSession(a, a.steer))
	route(a, "POST /v1/sessions/{id}/commands", "run-command", http.StatusOK, "Run a command, such as /help", withSession(a, a.command))
}

func requireText(field, text string) error {
	if strings.TrimSpace(text) == "" {
		return huma.Error422UnprocessableEntity("body." + field + " is empty; give it some text")
	}
	return nil
}

type createTurnRequest struct {
	InSession
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"A repeat of the key in this session returns the first turn"`
	Body struct {
		Prompt string `json:"prompt"`
	}
}

func (a *API) createTurn(ctx context.Context, s store.Session, in *createTurnRequest) (*response[store.Turn], error) {
	if err := requireText("prompt", in.Body.Prompt); err != nil {
		return nil, err
	}
	return respond(a.accept(ctx, s, in.Key, in.Body.Prompt))
}

func (a *API) accept(ctx context.Context, s store.Session, key, prompt string) (store.Turn, error) {
	if err := a.checkNotDraining(); err != nil {
		return store.Turn{}, err
	}
	limits := a.catalog.Limits
	return a.store.Accept(ctx, s.ID, key, prompt, store.Quota{Running: limits.RunningTurns, Queued: limits.QueuedTurns})
}

type sessionPage struct {
	InSession
	Paging
}

func (a *API) listTurns(ctx context.Context, s store.Session, in *sessionPage) (*response[Page[store.Turn]], error) {
	turns, err := a.store.Turns(ctx, s.ID, in.After, in.Limit+1)
	return page(in.Paging, turns, func(t store.Turn) string { return t.ID }), orNotFound(err, badCursor)
}

// InTurn is the part of a request that names a turn.
type InTurn struct {
	InSession
	Turn string `path:"turn"`
}

type turnQuery struct {
	InTurn
	Wait int `query:"wait" minimum:"0" maximum:"300" doc:"How many seconds to wait for the turn's end"`
}

func (a *API) getTurn(ctx context.Context, s store.Session, in *turnQuery) (*response[store.Turn], error) {
	ended, stop := a.store.Hub.Watch(store.Topic{Kind: store.Results, Session: s.ID})
	defer stop()
	if in.Wait > 0 {
		done, err := a.openStream(ctx)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	timeout := time.After(time.Duration(in.Wait) * time.Second)
	for last := in.Wait == 0; ; {
		t, err := a.store.Turn(ctx, s.ID, in.Turn)
		if err != nil || t.State == store.Ended || last {
			return respond(t, orNotFound(err, noTurn))
		}
		last = true
		select {
		case <-ended:
			last = false
		case <-timeout:
		case <-a.closed:
		case <-ctx.Done():
		}
	}
}

func (a *API) cancelTurn(ctx context.Context, s store.Session, in *InTurn) (*nothing, error) {
	if _, err := a.store.Turn(ctx, s.ID, in.Turn); err != nil {
		return nil, orNotFound(err, noTurn)
	}
	return nil, a.store.Cancel(ctx, s.ID, in.Turn)
}

type steerTurnRequest struct {
	InSession
	Body struct {
		Text string `json:"text"`
	}
}

func (a *API) steer(ctx context.Context, s store.Session, in *steerTurnRequest) (*nothing, error) {
	if err := requireText("text", in.Body.Text); err != nil {
		return nil, err
	} else if s.Pending == 0 {
		return nil, huma.Error409Conflict("no turn is running; send the text as a turn")
	}
	_, err := a.send(ctx, s, store.Message{Steer: in.Body.Text})
	return nil, err
}

type runCommandRequest struct {
	InSession
	Body struct {
		Command string `json:"command" example:"/context"`
	}
}

// CommandResult is what a command did.
type CommandResult struct {
	Text string      `json:"text"`
	Turn *store.Turn `json:"turn,omitempty" doc:"The turn that the command started, if it did"`
}

func (a *API) command(ctx context.Context, s store.Session, in *runCommandRequest) (*response[CommandResult], error) {
	if !host.IsCommand(in.Body.Command) {
		return nil, huma.Error422UnprocessableEntity("body.command is not a command; one starts with a slash, as /help does")
	}
	reply, err := a.send(ctx, s, store.Message{Command: in.Body.Command})
	if err != nil || reply.Prompt == "" {
		return respond(CommandResult{Text: reply.Text}, err)
	}
	t, err := a.accept(ctx, s, "", reply.Prompt)
	return respond(CommandResult{reply.Text, &t}, err)
}

// send waits for the holder's reply to a message.
func (a *API) send(ctx context.Context, s store.Session, m store.Message) (store.Reply, error) {
	if err := a.checkNotDraining(); err != nil {
		return store.Reply{}, err
	}
	done, err := a.openStream(ctx)
	if err != nil {
		return store.Reply{}, err
	}
	defer done()
	reply, err := a.store.Send(ctx, s.ID, m, replyTimeout)
	if reply.Refusal != "" {
		status := map[store.Refusal]int{store.Untimely: http.StatusConflict, store.Forbidden: http.StatusForbidden, store.Invalid: http.StatusUnprocessableEntity}
		err = huma.NewError(status[reply.Refusal], reply.Text)
	}
	return reply, err
}
