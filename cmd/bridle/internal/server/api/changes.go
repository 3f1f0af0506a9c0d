package api

import (
	"context"
	"net/http"
	"strconv"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

func (a *API) changeRoutes() {
	route(a, "GET /v1/sessions/{id}/diff", "get-diff", http.StatusOK, "Show what the session has changed in the workspace", withSession(a, a.diff))
	route(a, "GET /v1/sessions/{id}/prompts", "list-prompts", http.StatusOK, "List the prompts to which a rewind can go back", withSession(a, a.listPrompts))
	route(a, "POST /v1/sessions/{id}/undo", "undo", http.StatusOK, "Take back the latest turns: their files and their messages", withSession(a, a.undo))
	route(a, "POST /v1/sessions/{id}/rewind", "rewind", http.StatusOK, "Take back a turn and all later ones", withSession(a, a.rewind))
	route(a, "POST /v1/sessions/{id}/redo", "redo", http.StatusOK, "Bring back what the latest undo or rewind took", withSession(a, a.redo))
}

type diffQuery struct {
	InSession
	Turns int `query:"turns" minimum:"0" doc:"How many of the latest turns to show; by default all"`
}

func (a *API) diff(ctx context.Context, s store.Session, in *diffQuery) (*response[store.Diff], error) {
	reply, err := a.send(ctx, s, store.Message{History: store.History{Action: store.ShowDiff, Turns: in.Turns}})
	reply.Diff.Files = append([]event.ChangedFile{}, reply.Diff.Files...)
	return respond(reply.Diff, err)
}

func (a *API) listPrompts(ctx context.Context, s store.Session, in *sessionPage) (*response[Page[host.Prompt]], error) {
	reply, err := a.send(ctx, s, store.Message{History: store.History{Action: store.ListPrompts}})
	if err != nil {
		return nil, err
	}
	return pageOf(in.Paging, reply.Prompts, func(p host.Prompt) string { return strconv.Itoa(p.Turn) })
}

// UndoChoices are what an undo and a rewind have in common.
type UndoChoices struct {
	Unclear bool `json:"unclear,omitempty" doc:"Also take back changes that a person may have made"`
	DryRun  bool `json:"dry_run,omitempty" doc:"Only say what would be done"`
}

type undoRequest struct {
	InSession
	Body struct {
		Turns int `json:"turns,omitempty" minimum:"1" doc:"By default one. But with unclear, directly after an undo that left unclear changes, just those"`
		UndoChoices
	}
}

func (a *API) undo(ctx context.Context, s store.Session, in *undoRequest) (*response[event.TurnUndo], error) {
	asked := store.History{Action: store.Undo, Turns: in.Body.Turns, Unclear: in.Body.Unclear, DryRun: in.Body.DryRun}
	reply, err := a.send(ctx, s, store.Message{History: asked})
	return respond(reply.Undo, err)
}

type rewindRequest struct {
	InSession
	Body struct {
		Turn int `json:"turn" minimum:"1" doc:"Its number in the list of prompts"`
		UndoChoices
	}
}

func (a *API) rewind(ctx context.Context, s store.Session, in *rewindRequest) (*response[event.TurnUndo], error) {
	asked := store.History{Action: store.Rewind, Turn: in.Body.Turn, Unclear: in.Body.Unclear, DryRun: in.Body.DryRun}
	reply, err := a.send(ctx, s, store.Message{History: asked})
	return respond(reply.Undo, err)
}

func (a *API) redo(ctx context.Context, s store.Session, _ *InSession) (*response[event.TurnRedo], error) {
	reply, err := a.send(ctx, s, store.Message{History: store.History{Action: store.Redo}})
	return respond(reply.Redo, err)
}
