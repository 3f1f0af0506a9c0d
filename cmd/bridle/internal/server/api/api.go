// Package api is the server's HTTP layer. It never touches an open session: it
// writes a row, and the store wakes the holder.
//
// [New] lists the groups of routes, each of which has a file. problem.go gives
// every error its status, and route.go registers and describes an operation.
package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/time/rate"

	"github.com/bridle/bridle/cmd/bridle/internal/server/catalog"
	"github.com/bridle/bridle/cmd/bridle/internal/server/runner"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
)

// API is an [http.Handler].
type API struct {
	store   *store.Store
	catalog *catalog.Catalog
	runner  *runner.Runner
	log     *slog.Logger
	// token is the operator's, or empty.
	token string

	mux   *http.ServeMux
	huma  huma.API
	meter meter

	draining atomic.Bool
	// closed ends the requests that wait.
	closed chan struct{}
	close  func()
}

// New returns the API. Of the runner it uses only the store, the catalog, the
// log, the counts, Create and Delete.
func New(r *runner.Runner, operatorToken string) *API {
	a := &API{store: r.Store, catalog: r.Catalog, runner: r, log: r.Log, token: operatorToken, mux: http.NewServeMux(), closed: make(chan struct{})}
	a.meter.rates, a.meter.streams = map[store.Owner]*rate.Limiter{}, map[string]int{}
	a.close = sync.OnceFunc(func() { close(a.closed) })

	config := describedConfig()
	config.Transformers = []huma.Transformer{a.explain}
	config.RejectUnknownQueryParameters = true
	a.huma = humago.New(a.mux, config)

	a.sessionRoutes()
	a.turnRoutes()
	a.eventRoutes()
	a.waitRoutes()
	a.changeRoutes()
	a.ratingRoutes()
	a.memoryRoutes()
	a.statusRoutes()
	relaxResponseSchemas(a.huma.OpenAPI())
	return a
}

// Drain refuses new work from now on. Clients can still read, answer and cancel.
func (a *API) Drain() { a.draining.Store(true) }

// Close ends the streams, and the requests that wait for a turn.
func (a *API) Close() { a.close() }

func (a *API) checkNotDraining() error {
	if a.draining.Load() {
		return retryLater(http.StatusServiceUnavailable, "the server is stopping; send the request again shortly")
	}
	return nil
}

func public(path string) bool { return path == "/health" || strings.HasPrefix(path, "/openapi") }

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w = &responseWriter{ResponseWriter: w, meter: &a.meter}
	if !public(r.URL.Path) {
		who, err := a.authorize(r)
		if err != nil {
			a.refuse(w, err)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), callerKey{}, who))
	}
	if err := a.find(r); err != nil {
		a.refuse(w, err)
		return
	}
	r.Header.Del("Content-Type") // every body is JSON, whatever curl -d says
	a.mux.ServeHTTP(w, r)
}

// find says why a request has no route, if it has none.
func (a *API) find(r *http.Request) error {
	for _, text := range []string{r.URL.Path, r.URL.Query().Get("after")} {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return huma.Error400BadRequest("the URL holds bytes that are not text")
		}
	}
	if _, pattern := a.mux.Handler(r); pattern != "" {
		return nil
	}
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if _, pattern := a.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if list := strings.Join(allowed, ", "); list != "" {
		return huma.ErrorWithHeaders(huma.Error405MethodNotAllowed("this route takes "+list), http.Header{"Allow": {list}})
	}
	return huma.Error404NotFound("there is no such route; GET /openapi.json lists them")
}

// caller is who sent a request.
type caller struct {
	store.Owner
	secret string
}

type callerKey struct{}

func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

// authorize checks a request's token, and its rate.
func (a *API) authorize(r *http.Request) (caller, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return caller{}, unauthorized(`send a token in the header "Authorization: Bearer TOKEN"`)
	}
	who, err := a.identify(r.Context(), secret)
	if limit := a.catalog.Limits.RequestsPerMinute; err == nil && !a.meter.allow(who.Owner, limit) {
		err = retryLater(http.StatusTooManyRequests, fmt.Sprintf("you have sent more than %d requests a minute; slow down", limit))
	}
	return who, err
}

func (a *API) identify(ctx context.Context, secret string) (caller, error) {
	given, own := sha256.Sum256([]byte(secret)), sha256.Sum256([]byte(a.token))
	if a.token != "" && subtle.ConstantTimeCompare(given[:], own[:]) == 1 {
		return caller{secret: secret}, nil
	}
	token, err := a.store.Authenticate(ctx, secret)
	if errors.Is(err, store.ErrNotFound) {
		err = unauthorized("the token is wrong, or has been revoked; ask the operator for another")
	}
	return caller{token.Owner, secret}, err
}

func unauthorized(why string) error {
	return huma.ErrorWithHeaders(huma.Error401Unauthorized(why), http.Header{"Www-Authenticate": {"Bearer"}})
}

// openStream counts a request that stays open, until done is called.
func (a *API) openStream(ctx context.Context) (done func(), _ error) {
	tenant, limit := callerOf(ctx).Tenant, a.catalog.Limits.Streams
	done = func() { a.meter.addStream(tenant, -1) }
	if a.meter.addStream(tenant, 1) > limit {
		done()
		return nil, retryLater(http.StatusTooManyRequests, fmt.Sprintf("your tenant has %d streams open, which is the limit; close one", limit))
	}
	return done, nil
}
