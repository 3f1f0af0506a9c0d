package model

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model/dialect"
)

const (
	maxStreamBytes = 256 << 20
	maxErrorBytes  = 64 << 10
	maxRedirects   = 3
	// errorWait is how long a refusal's body is waited for.
	errorWait = 2 * time.Second
)

// exchange is one request, ready to be sent as often as it takes.
type exchange struct {
	*client
	api     *dialect.Dialect
	url     *url.URL
	req     surface.Request
	watcher Watcher
}

// attempt sends the request once, and adds what comes to reply.
func (x exchange) attempt(ctx context.Context, reply *assembler) *failure {
	ctx, clock := startStallClock(ctx, x.StallTimeout)
	defer clock.stop()
	resp, f := x.send(ctx)
	if f != nil {
		return f
	}
	x.reached.Store(true)
	clock.alive()
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		clock.allow(errorWait)
		return x.refusal(resp)
	}
	body := &watchedBody{body: resp.Body, clock: clock}
	defer body.Close()

	frames, decoder := newFrames(body), x.api.NewDecoder()
	for {
		chunk, err := frames.next()
		if err != nil && reply.finished() {
			return nil // After a finish reason, it does not matter how the stream ends.
		}
		if err != nil {
			return asFailure(ctx, err)
		}
		size, usage, finished := reply.size, reply.usage, reply.finished()
		delta, err := decoder.Decode(chunk)
		if err != nil {
			reply.add(dialect.Delta{Usage: delta.Usage})
			return chunkFailure(x.api, chunk, err)
		}
		reply.add(delta)
		if reply.size > maxReplyBytes || len(reply.calls) > maxCalls {
			return tooLarge()
		}
		if delta.Text != "" || reply.size != size || reply.finished() != finished || reply.finished() && reply.usage != usage {
			clock.pause() // A slow watcher is not the server's fault.
			x.watcher.text(delta.Text)
			clock.progress(reply.finished(), reply.usage != usage)
		}
	}
}

func (x exchange) send(ctx context.Context) (*http.Response, *failure) {
	header := http.Header{
		"Content-Type": {"application/json"}, "Accept": {"text/event-stream"},
		"Cache-Control": {"no-cache"}, "Connection": {"keep-alive"}, "User-Agent": {"bridle"},
	}
	x.api.Authorize(header, x.APIKey)
	maps.Copy(header, x.ResolvedHeaders.Values)
	r := &http.Request{Method: http.MethodPost, URL: x.url, Header: header, Body: io.NopCloser(x.req.Body()), ContentLength: int64(x.req.Len())}
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(x.req.Body()), nil }

	var reused atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(conn httptrace.GotConnInfo) { reused.Store(conn.Reused) }}
	resp, err := x.http.Do(r.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		f := asFailure(ctx, err)
		f.dropped = reused.Load() && ctx.Err() == nil
		return nil, f
	}
	return resp, nil
}

// refusal explains an answer whose status is a redirect or an error.
func (x exchange) refusal(resp *http.Response) *failure {
	if to, err := resp.Location(); err == nil && resp.StatusCode < http.StatusBadRequest {
		return &failure{what: "redirected the request", said: display(to), advice: "if you trust that address, put it in {address}, without /" + x.api.Path}
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // If it breaks off, the status says enough.
	f := classify(resp.StatusCode, body, x.api.Errors)
	f.what = strings.TrimSpace(fmt.Sprintf("answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
	f.wait, f.waitGiven = retryAfter(resp.Header, time.Now())
	return f
}

// stayOnOrigin follows only a redirect that repeats the request to the same
// server, so that neither the key nor the conversation goes anywhere else.
func stayOnOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > maxRedirects || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

// watchedBody bounds an answer's size, and tells the stall clock of its bytes.
type watchedBody struct {
	body  io.ReadCloser
	clock *stallClock
	size  int
	done  bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if b.size > maxStreamBytes {
		return 0, tooLarge()
	}
	n, err := b.body.Read(p)
	b.size += n
	b.done = err != nil
	if n > 0 {
		b.clock.alive()
	}
	return n, err
}

// Close briefly reads on, since a connection is reused only if read to its end.
func (b *watchedBody) Close() error {
	if !b.done {
		b.clock.allow(closeWait)
		_, _ = io.CopyN(io.Discard, b, maxErrorBytes)
	}
	return b.body.Close()
}

const (
	// keepAliveFactor is how many stall timeouts a server can buy with
	// keep-alives, as gateways send while a model thinks or waits in a queue.
	keepAliveFactor = 5
	// usageWait is how long a finished reply waits for its usage.
	usageWait = 2 * time.Second
	// closeWait is how long a whole reply waits for the stream to end, which
	// lets the next request use the same connection.
	closeWait = 200 * time.Millisecond
)

// stallClock ends an attempt's context when the server stops making progress.
// Its methods are for the one goroutine that reads the answer.
type stallClock struct {
	timeout time.Duration
	timer   *time.Timer
	cancel  context.CancelCauseFunc
	// limit is the time past which only progress keeps the attempt going.
	limit time.Time
}

func startStallClock(ctx context.Context, timeout time.Duration) (context.Context, *stallClock) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &stallClock{timeout: timeout, cancel: cancel}
	c.timer = time.AfterFunc(timeout, func() {
		cancel(&failure{
			what:      fmt.Sprintf("stalled: no progress for at least %s", timeout),
			advice:    "if the model is just slow, raise stall_timeout under {table}",
			retryable: true,
		})
	})
	c.progress(false, false)
	return ctx, c
}

// alive notes that some bytes arrived.
func (c *stallClock) alive() {
	c.timer.Reset(min(c.timeout, time.Until(c.limit)))
}

// progress notes that the reply grew, whether it is now finished, and whether
// its usage has just come.
func (c *stallClock) progress(finished, usage bool) {
	switch {
	case finished && usage:
		c.allow(closeWait)
	case finished:
		c.allow(usageWait)
	default:
		c.allow(max(c.timeout, keepAliveFactor*c.timeout)) // The product can overflow.
	}
}

// allow gives the server at most d from now.
func (c *stallClock) allow(d time.Duration) {
	c.limit = time.Now().Add(d)
	c.alive()
}

// pause holds the clock until the next sign of life.
func (c *stallClock) pause() { c.timer.Stop() }

// stop ends the clock and its context.
func (c *stallClock) stop() {
	c.timer.Stop()
	c.cancel(nil)
}
