package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// remote is the link to a server that speaks streamable HTTP.
type remote struct {
	sdk.StreamableClientTransport
	headers   http.Header
	transport *http.Transport
	conn      *conn
	status    atomic.Int64
}

func (c *conn) openHTTP() (link, error) {
	spec := c.spec
	r := &remote{headers: http.Header{}, conn: c, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
		ResponseHeaderTimeout: max(spec.Timeout, spec.StartTimeout) + shortWait,
	}}
	for name, value := range spec.Headers {
		r.headers.Set(name, c.vars.header(name, value))
	}
	r.Endpoint, r.MaxEventSize, r.MaxRetries = c.vars.expand(spec.URL), maxTraffic, 2
	r.HTTPClient = &http.Client{Transport: r, CheckRedirect: sameOrigin}
	return r, c.vars.err
}

// sameOrigin keeps headers and arguments from any host but the one in the recipe.
func sameOrigin(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 5
	if from, to := earlier[0].URL, next.URL; to.Scheme != from.Scheme || to.Host != from.Host {
		return fmt.Errorf("it redirects to %s://%s; if you trust that, put it in url", to.Scheme, to.Host)
	}
	if len(earlier) > maxRedirects {
		return errors.New("it redirects in a circle")
	}
	return nil
}

// RoundTrip adds the headers, meters the body, and ends with the connection.
// Only the request that closes the session may outlast that, and not for long.
func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	closing := req.Method == http.MethodDelete
	stop := context.AfterFunc(r.conn.life, func() {
		if closing {
			time.AfterFunc(shortWait, cancel)
		} else {
			cancel()
		}
	})
	release := func() {
		stop()
		cancel()
	}
	req = req.Clone(ctx)
	for name, values := range r.headers {
		if req.Header[name] == nil {
			req.Header[name] = values
		}
	}
	resp, err := r.transport.RoundTrip(req)
	if err != nil {
		release()
		return nil, err
	}
	if req.Method == http.MethodPost {
		r.status.Store(int64(resp.StatusCode))
	}
	resp.Body = &body{ReadCloser: metered{resp.Body, r.conn.meter}, release: release}
	return resp, nil
}

type body struct {
	io.ReadCloser
	release func()
}

func (b *body) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

func (r *remote) stop() { r.transport.CloseIdleConnections() }

func (r *remote) annotate(err error) error {
	switch r.status.Load() {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf(`%w; give it a valid token, as in headers = { Authorization = "Bearer ${MY_TOKEN}" }`, err)
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return fmt.Errorf("%w; url must be a streamable HTTP endpoint, which often ends in /mcp, and not an older /sse one", err)
	}
	return err
}
