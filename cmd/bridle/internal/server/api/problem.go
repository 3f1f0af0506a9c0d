package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/cmd/bridle/internal/server/catalog"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/context/memory"
)

// retryLater is a refusal that may pass.
func retryLater(status int, why string) error {
	return huma.ErrorWithHeaders(huma.NewError(status, why), http.Header{"Retry-After": {"1"}})
}

// orNotFound says what is not there, if that is the error.
func orNotFound(err error, what string) error {
	if errors.Is(err, store.ErrNotFound) {
		return huma.Error404NotFound(what)
	}
	return err
}

// problem returns an error as a client gets it. What the client has no part in
// goes to the log alone.
func (a *API) problem(err error) error {
	limits := a.catalog.Limits
	switch {
	case errors.As(err, new(huma.StatusError)):
		return err
	case errors.Is(err, catalog.ErrNotOffered), errors.Is(err, host.ErrNotFound):
		return huma.Error404NotFound(err.Error())
	case errors.Is(err, store.ErrNotFound): // it was erased during the request
		return huma.Error404NotFound(noSession)
	case errors.Is(err, host.ErrConflict):
		return huma.Error409Conflict(err.Error())
	case errors.Is(err, host.ErrRecipe), errors.Is(err, memory.ErrInvalid):
		return huma.Error422UnprocessableEntity(err.Error())
	case errors.Is(err, store.ErrOtherPrompt):
		return huma.Error422UnprocessableEntity("this Idempotency-Key was used with another prompt; use a new key for each turn")
	case errors.Is(err, store.ErrQueueFull):
		return retryLater(http.StatusTooManyRequests, fmt.Sprintf("the session has a running turn and %d queued, which is the limit; wait for one to end, or cancel it", limits.QueuedTurns))
	case errors.Is(err, store.ErrTenantFull):
		return retryLater(http.StatusTooManyRequests, fmt.Sprintf("your tenant has %d running turns, which is the limit; wait for one to end, or cancel it", limits.RunningTurns))
	case errors.Is(err, store.ErrNotTaken):
		return retryLater(http.StatusServiceUnavailable, "nobody could open the session in time, so nothing was done; send the request again")
	case errors.Is(err, store.ErrNoReply):
		return huma.Error504GatewayTimeout("it has begun, and has not ended in time; the session's events will show whether it took effect")
	case !errors.Is(err, context.Canceled):
		a.log.Error("a request failed", "error", err)
	}
	return retryLater(http.StatusInternalServerError, "the server failed, and its log says why; try again, with the same Idempotency-Key if there was one")
}

// refuse answers a request that reaches no route, as huma would.
func (a *API) refuse(w http.ResponseWriter, err error) {
	// The rest of the body is still read, and must not hold the connection for long.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(5 * time.Second)) // a dead connection needs none
	err = a.problem(err)
	if with, ok := errors.AsType[huma.HeadersError](err); ok {
		maps.Copy(w.Header(), with.GetHeaders())
	}
	body, _ := errors.AsType[huma.StatusError](err)
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(body.GetStatus())
	_ = json.NewEncoder(w).Encode(body) // the client may have left
}

// explain puts huma's own findings into the detail, and echoes no part of the request.
func (a *API) explain(_ huma.Context, _ string, body any) (any, error) {
	problem, ok := body.(*huma.ErrorModel)
	switch {
	case !ok:
	case problem.Status == http.StatusRequestEntityTooLarge:
		problem.Detail = fmt.Sprintf("a body is at most %s; put long text in a file of the workspace", humanize.IBytes(uint64(a.catalog.Limits.Body)))
	case len(problem.Errors) > 0:
		const most = 5
		var faults []string
		for _, e := range problem.Errors[:min(len(problem.Errors), most)] {
			faults = append(faults, fmt.Sprintf("%.100s: %.200s", e.Location, e.Message))
		}
		problem.Detail, problem.Errors = strings.Join(faults, "; ")+"; GET /openapi.json describes the request", nil
	}
	return body, nil
}
