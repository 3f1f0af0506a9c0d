package api

import (
	"context"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
)

// route registers an operation, given as "METHOD /path", and the status of its
// success. Name the type of its body after its ID: clients see both.
func route[I, O any](a *API, where, id string, status int, summary string, handle func(context.Context, *I) (*O, error), amend ...func(*huma.Operation)) {
	method, path, _ := strings.Cut(where, " ")
	op := huma.Operation{
		Method: method, Path: path, OperationID: id, Summary: summary, DefaultStatus: status,
		MaxBodyBytes: int64(a.catalog.Limits.Body),
	}
	if !public(path) {
		op.Security = []map[string][]string{{"token": {}}}
	}
	for _, f := range amend {
		f(&op)
	}
	huma.Register(a.huma, op, func(ctx context.Context, in *I) (*O, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, a.problem(err)
		}
		return out, nil
	})
}

const noSession = "there is no such session; GET /v1/sessions lists yours"

// InSession is the part of a request that names a session.
type InSession struct {
	ID string `path:"id" doc:"The session"`
}

func (in InSession) session() string { return in.ID }

// withSession makes a handler that runs only for the owner of the request's session.
func withSession[I interface{ session() string }, O any](a *API, handle func(context.Context, store.Session, *I) (*O, error)) func(context.Context, *I) (*O, error) {
	return func(ctx context.Context, in *I) (*O, error) {
		s, err := a.store.Owned(ctx, callerOf(ctx).Owner, (*in).session())
		if err != nil {
			return nil, orNotFound(err, noSession)
		}
		return handle(ctx, s, in)
	}
}

// response is a body with no headers of its own.
type response[T any] struct{ Body T }

func respond[T any](body T, err error) (*response[T], error) { return &response[T]{body}, err }

// nothing is the response that has no body.
type nothing struct{}
