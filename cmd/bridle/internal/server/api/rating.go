package api

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

func (a *API) ratingRoutes() {
	route(a, "GET /v1/sessions/{id}/ratings", "list-ratings", http.StatusOK, "List the ratings of the model's messages", withSession(a, a.listRatings))
	route(a, "PUT /v1/sessions/{id}/ratings/{message}", "put-rating", http.StatusOK, "Rate a message, or change its rating", withSession(a, a.putRating))
	route(a, "DELETE /v1/sessions/{id}/ratings/{message}", "delete-rating", http.StatusNoContent, "Take a rating back", withSession(a, a.deleteRating))
}

func (a *API) listRatings(ctx context.Context, s store.Session, in *sessionPage) (*response[Page[host.Rating]], error) {
	ratings, err := a.catalog.Own.Ratings(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	return pageOf(in.Paging, ratings, func(r host.Rating) string { return strconv.FormatInt(r.Message, 10) })
}

// InMessage is the part of a request that names one of the model's messages.
type InMessage struct {
	InSession
	Message int64 `path:"message" minimum:"1" doc:"The seq of an assistant/message event"`
}

type putRatingRequest struct {
	InMessage
	Body struct {
		Score   int    `json:"score" minimum:"-1" maximum:"1" doc:"1 for good, -1 for bad, 0 for a note alone"`
		Note    string `json:"note,omitempty" maxLength:"16384"`
		Version int64  `json:"version,omitempty" doc:"To change a rating, the version that was read"`
	}
}

func (a *API) putRating(ctx context.Context, s store.Session, in *putRatingRequest) (*response[host.Rating], error) {
	var rated event.Data
	enough := errors.New("enough")
	if err := a.catalog.Own.Events(ctx, s.ID, in.Message-1, func(e event.Event) error { rated = e.Data; return enough }); err != nil && !errors.Is(err, enough) {
		return nil, err
	}
	if _, ok := rated.(event.AssistantMessage); !ok {
		return nil, huma.Error404NotFound("there is no such message; give the seq of an assistant/message event")
	}
	return respond(a.catalog.Own.PutRating(ctx, host.Rating{Session: s.ID, Message: in.Message, Score: in.Body.Score, Note: in.Body.Note, Version: in.Body.Version}))
}

type ratingVersion struct {
	InMessage
	Version int64 `query:"version" required:"true" doc:"The version that was read"`
}

func (a *API) deleteRating(ctx context.Context, s store.Session, in *ratingVersion) (*nothing, error) {
	return nil, a.catalog.Own.DeleteRating(ctx, host.Rating{Session: s.ID, Message: in.Message, Version: in.Version})
}
