package model

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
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
		// llama.cpp closes a connection that it has just promised to keep. That costs no retry, once.
		reconnected = f.dropped && !reconnected
		if reconnected {
			err = w.retry(event.RequestRetry{Attempt: attempt, Error: f.Error(), Reconnect: true})
		} else {
			err = c.awaitRetry(ctx, f, attempt, w)
			attempt++
		}
		if err != nil {
			return event.AssistantMessage{}, err
		}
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

// longestWait is the longest Retry-After that is worth sitting through.
const longestWait = 5 * time.Minute

// awaitRetry waits until a failed attempt may be repeated, or returns why not.
func (c *client) awaitRetry(ctx context.Context, f *failure, attempt int, w Watcher) error {
	retries := c.Retries
	if f.unreachable && !c.reached.Load() {
		retries = min(retries, 1) // This is far more often a wrong address than a server that restarts.
	}
	wait := backoff(attempt)
	if f.waitGiven {
		wait = f.wait
	}
	switch {
	case !f.retryable:
		return f
	case wait > longestWait:
		f.advice = fmt.Sprintf("it asks for a wait of %s, which is too long: try again then", wait.Round(time.Second))
		return f
	case retries <= 0:
		return f
	case attempt > retries:
		return fmt.Errorf("after %d attempts, %w", attempt, f)
	}
	f.advice = "" // There is nothing for anyone to do yet.
	if err := w.retry(event.RequestRetry{Attempt: attempt, Error: f.Error(), WaitMS: wait.Milliseconds()}); err != nil {
		return err
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// backoff returns the wait after an attempt: 0.5 s, doubling up to 8 s, and up
// to a quarter more, so that clients which failed together do not return together.
func backoff(attempt int) time.Duration {
	wait := 500 * time.Millisecond << min(attempt-1, 4)
	return wait + rand.N(wait/4)
}

// retryAfter returns the wait that a server asks for, if any.
func retryAfter(h http.Header, now time.Time) (time.Duration, bool) {
	if wait, ok := amount(h.Get("Retry-After-Ms"), time.Millisecond); ok {
		return wait, true
	}
	if wait, ok := amount(h.Get("Retry-After"), time.Second); ok {
		return wait, true
	}
	date, err := http.ParseTime(h.Get("Retry-After"))
	if err != nil {
		return 0, false
	}
	// The server's own clock is the one that its date refers to.
	if sent, err := http.ParseTime(h.Get("Date")); err == nil {
		now = sent
	}
	return date.Sub(now), date.After(now)
}

func amount(text string, unit time.Duration) (time.Duration, bool) {
	const year = float64(365 * 24 * time.Hour) // It keeps a huge number from overflowing.
	n, err := strconv.ParseFloat(text, 64)
	return time.Duration(min(n*float64(unit), year)), err == nil && n >= 0
}
