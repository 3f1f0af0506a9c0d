package api

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/internal/base/version"
)

// route registers an operation, given as "METHOD /path", and the status of its
// success. Name the type of its request after its ID: clients see both.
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

const badCursor = "after names nothing in this list; pass the next of the page before, or start again without it"

// Paging is the part of a request that picks a page.
type Paging struct {
	After string `query:"after" doc:"The next of the page before"`
	Limit int    `query:"limit" default:"50" minimum:"1" maximum:"200"`
}

// Page is part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"Pass it as after for the next page. The last page has none"`
}

// page takes the items that follow the cursor, and more than the limit if there are.
func page[T any](p Paging, items []T, cursor func(T) string) *response[Page[T]] {
	if len(items) <= p.Limit {
		return &response[Page[T]]{Page[T]{Items: append([]T{}, items...)}}
	}
	return &response[Page[T]]{Page[T]{Items: items[:p.Limit], Next: cursor(items[p.Limit-1])}}
}

// pageOf takes a whole list.
func pageOf[T any](p Paging, items []T, cursor func(T) string) (*response[Page[T]], error) {
	at := slices.IndexFunc(items, func(item T) bool { return cursor(item) == p.After })
	if p.After != "" && at < 0 {
		return nil, huma.Error404NotFound(badCursor)
	}
	return page(p, items[at+1:], cursor), nil
}

// Problem is the body of every error: as much of RFC 9457 as is ever filled in.
type Problem struct {
	Title  string `json:"title" doc:"The name of the status"`
	Status int    `json:"status"`
	Detail string `json:"detail" doc:"What went wrong, and what to do. It is for people, and its words may change"`
}

// describedConfig has the settings that shape /openapi.json.
func describedConfig() huma.Config {
	config := huma.DefaultConfig("Bridle", version.String())
	// The pages for people would load their scripts from another site.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Info.Description = "A later version may add routes, fields and values. Ignore those that you do not know."
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[huma.ErrorModel](), reflect.TypeFor[Problem]())
	return config
}

// schemaName is the Go type's name, which generated clients take over. A Page[Turn]
// is a TurnPage, and a body with no type of its own has the name of its request.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, strings.TrimSuffix(hint, "Body"))
	if item, ok := strings.CutPrefix(name, "Page"); ok {
		return item + "Page"
	}
	return name
}

// relaxResponseSchemas lets responses gain fields without breaking a client that checks
// them, and says that none of their lists is null. Requests still refuse unknown fields.
func relaxResponseSchemas(spec *huma.OpenAPI) {
	var relax func(*huma.Schema)
	relax = func(s *huma.Schema) {
		switch {
		case s == nil:
		case s.Ref != "":
			relax(spec.Components.Schemas.SchemaFromRef(s.Ref))
		default:
			s.AdditionalProperties, s.Nullable = nil, false
			relax(s.Items)
			for _, property := range s.Properties {
				relax(property)
			}
		}
	}
	for _, path := range spec.Paths {
		for _, op := range []*huma.Operation{path.Get, path.Post, path.Put, path.Delete} {
			if op == nil {
				continue
			}
			for _, response := range op.Responses {
				for _, content := range response.Content {
					relax(content.Schema)
				}
			}
		}
	}
}
