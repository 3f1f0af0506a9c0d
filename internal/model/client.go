package model

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/journal/surface"
)

const defaultStallTimeout = 2 * time.Minute

// Config says how to reach a server.
type Config struct {
	// BaseURL is the address without "/chat/completions" or "/responses". It has no default.
	BaseURL string
	// APIKey goes to BaseURL's host alone, and appears in no error.
	APIKey string
	// Header is added to each request, and goes to BaseURL's host alone.
	Header http.Header
	// Secrets appear in no error.
	Secrets []string
	// Client may be nil. Its redirect policy is not used.
	Client *http.Client
	// StallTimeout is how long the server may be silent. Zero is two minutes.
	StallTimeout time.Duration
	// Retries is how often a failure that may pass is retried.
	Retries int
	// Origins let an error say what to fix.
	Origins Origins
}

// New returns a model that streams from a server, through the API that each
// request is written for. It connects to nothing yet; Generate reports a Config
// that cannot work.
func New(cfg Config) Model {
	c := &client{
		baseURL: strings.TrimSpace(cfg.BaseURL),
		key:     strings.TrimSpace(cfg.APIKey),
		header:  cfg.Header,
		stall:   cmp.Or(cfg.StallTimeout, defaultStallTimeout),
		retries: cfg.Retries,
		origins: cfg.Origins,
	}
	c.secrets = append([]string{c.key}, cfg.Secrets...)
	if cfg.Client != nil {
		c.http = *cfg.Client
	}
	c.http.CheckRedirect = stayOnOrigin
	return c
}

// TokenField guesses the name under which a server takes the output limit.
// A wrong guess ends in [ErrTokenField].
func TokenField(baseURL string) string {
	if u, err := url.Parse(baseURL); err == nil {
		host := "." + strings.ToLower(u.Hostname())
		for _, domain := range []string{".openai.com", ".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"} {
			if strings.HasSuffix(host, domain) {
				return NewTokenField
			}
		}
	}
	return OldTokenField
}

type client struct {
	baseURL, key string
	header       http.Header
	secrets      []string
	http         http.Client
	stall        time.Duration
	retries      int
	origins      Origins
	// reached is set once the server has answered anything at all.
	reached atomic.Bool
}

func (c *client) Generate(ctx context.Context, req surface.Request, w Watcher) (event.AssistantMessage, error) {
	base, err := c.check()
	if err != nil {
		return event.AssistantMessage{}, err
	}
	for attempt, reconnected := 1, false; ; {
		var reply assembler
		f := c.attempt(ctx, base, req, w, &reply)
		// A cancelled request is not held up by a count of its tokens.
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
		f.locate(base, req.API(), c.secrets)
		f.advice = c.origins.fill(f.advice, req.Model())
		if f.dropped && !reconnected {
			// llama.cpp closes a connection that it has just promised to keep.
			reconnected = true
			if err := w.retry(event.RequestRetry{Attempt: attempt, Error: f.Error(), Reconnect: true}); err != nil {
				return event.AssistantMessage{}, err
			}
			continue
		}
		retries := c.retries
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
	base, err := url.Parse(c.baseURL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		// A URL can hold a password, and in a broken one there is no telling where.
		return nil, fmt.Errorf("the model's address is not an HTTP URL: set %s to one like http://127.0.0.1:8080/v1", c.origins.Address)
	}
	if strings.ContainsFunc(c.key, unicode.IsControl) {
		return nil, fmt.Errorf("the API key for %s holds a line break or another control character: %s", display(base), c.origins.KeyAdvice)
	}
	base.Path = cmp.Or(base.Path, "/") // JoinPath would leave an empty one relative.
	return base, nil
}

// api is what differs between the two APIs. A value serves one attempt.
type api interface {
	path() string
	// open leaves the library's request empty, since the exchange supplies the body.
	open(context.Context, *openai.Client) (stream, error)
	// feed adds one chunk to a reply, and returns the text that it brought.
	feed(reply *assembler, chunk []byte) (string, *failure)
}

type stream interface {
	RecvRaw() ([]byte, error)
	Close() error
}

func apiOf(req surface.Request) api {
	if req.API() == "responses" {
		return &responses{}
	}
	return chat{}
}

// attempt sends the request once, and adds what comes to reply.
func (c *client) attempt(ctx context.Context, base *url.URL, req surface.Request, w Watcher, reply *assembler) *failure {
	ctx, clock := startStallClock(ctx, c.stall)
	defer clock.stop()

	api := apiOf(req)
	x := &exchange{client: c, url: base.JoinPath(api.path()), req: req, clock: clock}
	cfg := openai.DefaultConfig(c.key)
	cfg.BaseURL, cfg.HTTPClient = display(base), x
	stream, err := api.open(ctx, openai.NewClientWithConfig(cfg))
	if err != nil {
		f := asFailure(ctx, err)
		f.dropped = x.dropped
		return f
	}
	defer stream.Close()

	for {
		chunk, err := stream.RecvRaw()
		if err != nil {
			// After a finish reason, it does not matter how the stream ends.
			if reply.finished() {
				return nil
			}
			return asFailure(ctx, err)
		}
		size, usage, finished := reply.size, reply.usage, reply.finished()
		text, f := api.feed(reply, chunk)
		if f == nil && (reply.size > maxReplyBytes || len(reply.calls) > maxCalls) {
			f = tooLarge()
		}
		if f != nil {
			return f
		}
		if text != "" || reply.size != size || reply.finished() != finished || reply.finished() && reply.usage != usage {
			clock.pause() // A slow watcher is not the server's fault.
			w.text(text)
			clock.progress(reply.finished(), reply.usage != usage)
		}
	}
}
