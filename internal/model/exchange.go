package model

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/internal/journal/surface"
)

const (
	maxStreamBytes = 256 << 20
	maxErrorBytes  = 64 << 10
	maxRedirects   = 3
	// errorWait is how long a refusal's body is waited for.
	errorWait = 2 * time.Second
)

// exchange is go-openai's HTTPDoer for one attempt. It sends the request's own
// bytes, keeps what the library would lose of a refusal, and hands it a stream
// in the one form that it reads correctly.
type exchange struct {
	client *client
	url    *url.URL
	req    surface.Request
	clock  *stallClock
	// dropped says that a connection used before was closed with no answer.
	dropped bool
}

func (x *exchange) Do(r *http.Request) (*http.Response, error) {
	r.URL = x.url
	r.Header.Set("User-Agent", "bridle")
	maps.Copy(r.Header, x.client.header)
	r.ContentLength = int64(x.req.Len())
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(x.req.Body()), nil }

	resp, reused, err := x.send(r)
	if err != nil {
		x.dropped = reused && r.Context().Err() == nil
		return nil, err
	}
	x.client.reached.Store(true)
	x.clock.alive()
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		return nil, x.refusal(resp)
	}
	watched := &watchedBody{body: resp.Body, clock: x.clock}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{newFrames(watched), watched}
	return resp, nil
}

// send also reports whether the request went on a connection used before.
func (x *exchange) send(r *http.Request) (*http.Response, bool, error) {
	var reused atomic.Bool
	r = r.Clone(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		GotConn: func(conn httptrace.GotConnInfo) { reused.Store(conn.Reused) },
	}))
	r.Body = io.NopCloser(x.req.Body())
	resp, err := x.client.http.Do(r)
	return resp, reused.Load(), err
}

func (x *exchange) refusal(resp *http.Response) *failure {
	if to, err := resp.Location(); err == nil && resp.StatusCode < http.StatusBadRequest {
		return &failure{
			what:   "redirected the request",
			said:   display(to),
			advice: "if you trust that address, put it in {address}, without /" + apiOf(x.req).path(),
		}
	}
	x.clock.allow(errorWait)
	// The status says enough where the body breaks off.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	f := refused(resp.StatusCode, body)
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
