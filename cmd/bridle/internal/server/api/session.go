package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

func (a *API) sessionRoutes() {
	route(a, "GET /v1/catalog", "get-catalog", http.StatusOK, "Say who the caller is, and what it can pick from", a.getCatalog)
	route(a, "POST /v1/sessions", "create-session", http.StatusCreated, "Start a session", a.createSession)
	route(a, "GET /v1/sessions", "list-sessions", http.StatusOK, "List the caller's sessions, the newest first", a.listSessions)
	route(a, "GET /v1/sessions/{id}", "get-session", http.StatusOK, "Describe a session",
		withSession(a, func(ctx context.Context, s store.Session, _ *InSession) (*response[Session], error) {
			return respond(a.describe(ctx, s))
		}))
	route(a, "DELETE /v1/sessions/{id}", "delete-session", http.StatusNoContent, "Erase a session for good, unless it has pending turns", withSession(a, a.deleteSession))
}

// Catalog is what a caller can pick from.
type Catalog struct {
	store.Owner
	Recipes    []string `json:"recipes"`
	Workspaces []string `json:"workspaces"`
}

func (a *API) getCatalog(ctx context.Context, _ *struct{}) (*response[Catalog], error) {
	owner := callerOf(ctx).Owner
	offer := a.catalog.Offer(owner.Tenant)
	return respond(Catalog{owner, names(offer.Recipes), names(offer.Workspaces)}, nil)
}

// names are in order, and not nil even if there are none.
func names(offered map[string]string) []string {
	return append([]string{}, slices.Sorted(maps.Keys(offered))...)
}

// createSessionRequest picks a recipe and a workspace, and may tighten the recipe.
type createSessionRequest struct {
	Recipe    string   `json:"recipe,omitempty" doc:"A name from the catalog"`
	Workspace string   `json:"workspace,omitempty" doc:"A name from the catalog"`
	Preset    string   `json:"preset,omitempty" doc:"No higher than the recipe's"`
	Ask       []string `json:"ask,omitempty" maxItems:"64" doc:"More ask rules"`
	Deny      []string `json:"deny,omitempty" maxItems:"64" doc:"More deny rules"`
	Budget    Budget   `json:"budget,omitzero" required:"false"`
}

// Budget is for each turn, and for the whole session.
type Budget struct {
	BudgetLimits
	Session BudgetLimits `json:"session,omitzero" required:"false"`
}

// BudgetLimits are no higher than the recipe's.
type BudgetLimits struct {
	Steps     int     `json:"steps,omitempty" minimum:"1"`
	ToolCalls int     `json:"tool_calls,omitempty" minimum:"1"`
	Tokens    int     `json:"tokens,omitempty" minimum:"1"`
	CostUSD   float64 `json:"cost_usd,omitempty" exclusiveMinimum:"0"`
	Time      string  `json:"time,omitempty" maxLength:"32" example:"10m"`
}

// pairs returns the limits that are set, as KEY=VALUE.
func (l BudgetLimits) pairs(prefix string) (pairs []string) {
	add := func(set bool, pair string) {
		if set {
			pairs = append(pairs, prefix+pair)
		}
	}
	add(l.Steps != 0, fmt.Sprint("steps=", l.Steps))
	add(l.ToolCalls != 0, fmt.Sprint("tool_calls=", l.ToolCalls))
	add(l.Tokens != 0, fmt.Sprint("tokens=", l.Tokens))
	add(l.CostUSD != 0, fmt.Sprint("cost_usd=", l.CostUSD))
	add(l.Time != "", "time="+l.Time)
	return pairs
}

// Session describes a session.
type Session struct {
	store.Session
	Title   string    `json:"title" doc:"The start of the first prompt"`
	Updated time.Time `json:"updated"`
	Events  int64     `json:"events" doc:"The seq of the last event"`
}

func (a *API) describe(ctx context.Context, s store.Session) (Session, error) {
	stored, err := a.catalog.Own.SessionInfo(ctx, s.ID)
	return Session{s, stored.Title, stored.Updated, stored.Events}, err
}

func (a *API) createSession(ctx context.Context, in *struct{ Body *createSessionRequest }) (*response[Session], error) {
	who, asked := callerOf(ctx), cmp.Or(in.Body, &createSessionRequest{})
	choice, err := a.catalog.Choose(who.Tenant, who.Principal, asked.Recipe, asked.Workspace)
	if err = cmp.Or(a.checkNotDraining(), err); err == nil {
		err = choice.Host.Ready()
	}
	if err != nil {
		return nil, err
	}
	s, err := a.runner.Create(ctx, choice, event.Restriction{
		Preset: asked.Preset, Ask: asked.Ask, Deny: asked.Deny, Budget: append(asked.Budget.pairs(""), asked.Budget.Session.pairs("session.")...),
	})
	if err != nil {
		return nil, err
	}
	return respond(a.describe(ctx, s))
}

func (a *API) listSessions(ctx context.Context, in *Paging) (*response[Page[Session]], error) {
	stored, err := a.store.Sessions(ctx, callerOf(ctx).Owner, in.After, in.Limit+1)
	if err != nil {
		return nil, orNotFound(err, badCursor)
	}
	found := page(*in, stored, store.Session.Cursor).Body
	sessions := []Session{}
	for _, s := range found.Items {
		described, err := a.describe(ctx, s)
		if errors.Is(err, host.ErrNotFound) { // it is being erased
			continue
		} else if err != nil {
			return nil, err
		}
		sessions = append(sessions, described)
	}
	return respond(Page[Session]{Items: sessions, Next: found.Next}, nil)
}

func (a *API) deleteSession(ctx context.Context, s store.Session, _ *InSession) (*nothing, error) {
	if err := a.checkNotDraining(); err != nil {
		return nil, err
	}
	err := a.runner.Delete(ctx, s)
	switch {
	case errors.Is(err, store.ErrPending):
		return nil, huma.Error409Conflict("the session has running or queued turns; POST its /cancel, wait for them to end, and send this again")
	case errors.Is(err, host.ErrHeld):
		return nil, retryLater(http.StatusConflict, "the session is still in use, so nothing was erased; send this again shortly")
	}
	return nil, err
}
