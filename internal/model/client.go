package model

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/recipe"
)

// client streams from a server, through the API that each request is written for.
// The key and the headers go to the base URL's host alone, and appear in no error.
type client struct {
	recipe.Model
	origins Origins
	http    http.Client
	// reached is set once the server has answered anything at all.
	reached atomic.Bool
}

func newClient(settings recipe.Model, origins Origins, transport *http.Client) *client {
	c := &client{Model: settings, origins: origins}
	c.APIKey = strings.TrimSpace(c.APIKey)
	if transport != nil {
		c.http = *transport
	}
	c.http.CheckRedirect = stayOnOrigin
	return c
}

func (c *client) Generate(ctx context.Context, req surface.Request, w Watcher) (event.AssistantMessage, error) {
	base, err := c.check()
	if err != nil {
		return event.AssistantMessage{}, err
	}
	api, err := findDialect(req.API())
	if err != nil {
		return event.AssistantMessage{}, err
	}
	x := exchange{client: c, api: api, url: base.JoinPath(api.Path), req: req, watcher: w}
	for attempt, reconnected := 1, false; ; {
		var reply assembler
		f := x.attempt(ctx, &reply)
		// After a cancel, only usage that the server reported is passed on: to count tokens takes time.
		paid := reply.usage != event.Usage{} || reply.size > 0 && ctx.Err() == nil
		if w.Lost != nil && paid && (f != nil || ctx.Err() != nil) {
			if err := w.Lost(reply.message()); err != nil {
				return event.AssistantMessage{}, err
			}
		}
		if ctx.Err() != nil {
			return event.AssistantMessage{}, context.Cause(ctx)
		}
		if f == nil {
			return reply.message(), nil
		}
		f.locate(base, api, append([]string{c.APIKey}, c.ResolvedHeaders.Secrets...))
		f.advice = c.origins.fill(f.advice, req.Model())
		if f.dropped && !reconnected {
			// llama.cpp closes a connection that it has just promised to keep.
			reconnected = true
			if err := w.retry(event.RequestRetry{Attempt: attempt, Error: f.Error(), Reconnect: true}); err != nil {
				return event.AssistantMessage{}, err
			}
			continue
		}
		retries := c.Retries
		if f.unreachable && !c.reached.Load() {
			// This is far more often a wrong address than a server that restarts.
			retries = min(retries, 1)
		}
		if err := awaitRetry(ctx, f, attempt, retries, w); err != nil {
			return event.AssistantMessage{}, err
		}
		attempt++
		reconnected = false
	}
}

// check returns the base URL, unless it or the key is unusable.
func (c *client) check() (*url.URL, error) {
	base, err := url.Parse(c.BaseURL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		// A URL can hold a password, and in a broken one there is no telling where.
		return nil, fmt.Errorf("the model's address is not an HTTP URL: set %s to one like http://127.0.0.1:8080/v1", c.origins.Address)
	}
	if strings.ContainsFunc(c.APIKey, unicode.IsControl) {
		return nil, fmt.Errorf("the API key for %s holds a line break or another control character: %s", display(base), c.origins.KeyAdvice)
	}
	base.Path = cmp.Or(base.Path, "/") // JoinPath would leave an empty one relative.
	return base, nil
}
