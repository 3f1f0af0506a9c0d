package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
)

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
