package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bridle/bridle/abi"
)

// firstWord is how long a client may be silent. One that waits for a greeting, as MySQL's does, would wait for ever.
const firstWord = 10 * time.Second

// serveRequests judges each request of a connection, whose TLS it ends if there is any.
func (p *Proxy) serveRequests(ctx context.Context, c *client, to target) {
	conn, scheme := net.Conn(c), "http"
	noHTTP := "a connection to " + to.String() + " was closed, because it carried no HTTP. Nothing else may go to the ports 80 and 443, " +
		"or to a host and port that a credential, or a rule with a method or path, covers"
	silence := time.AfterFunc(firstWord, func() {
		p.Guard.Report(noHTTP)
		c.Close()
	})
	hasTLS := c.startsWith(tlsHandshake)
	if !silence.Stop() {
		return
	}
	if hasTLS {
		secure, err := p.endTLS(ctx, c, to)
		if err != nil {
			p.Guard.Report(fmt.Sprintf("a connection to %s failed, because a rule or a credential needs Bridle to read its requests, and %v", to.host, err))
			return
		}
		defer secure.Close()
		// The wrapper keeps the server from a second handshake, and from HTTP/2.
		conn, scheme = newClient(secure), "https"
	}
	served := false
	serveHTTP(ctx, conn, func(w http.ResponseWriter, r *http.Request) {
		served = true
		named := (&url.URL{Host: r.Host}).Hostname()
		if !to.goesBy(named) || r.Method == http.MethodConnect {
			p.refuse(w, fmt.Errorf("a request for %.80q was refused on a connection to %s", r.Host, to.host))
			return
		}
		u := *r.URL
		u.Scheme, u.Host = scheme, net.JoinHostPort(named, strconv.Itoa(int(to.port)))
		p.forward(w, r, &u)
	})
	switch {
	case served || ctx.Err() != nil:
	case scheme == "https":
		p.Guard.Report("a connection to " + to.host + " ended with no request; the client may not trust the certificate authority in $SSL_CERT_FILE")
	default:
		p.Guard.Report(noHTTP)
	}
}

func (p *Proxy) endTLS(ctx context.Context, c *client, to target) (*tls.Conn, error) {
	if !p.Authority.covers(to.host) {
		return nil, errors.New("the command began before that rule; run it again")
	}
	certificate, err := p.Authority.certificate(to.host)
	if err != nil {
		return nil, err
	}
	secure := tls.Server(c, &tls.Config{Certificates: []tls.Certificate{*certificate}, NextProtos: []string{"http/1.1"}, SessionTicketsDisabled: true})
	if err := secure.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("the client refused the session's certificate authority, which $SSL_CERT_FILE holds (%w)", err)
	}
	return secure, nil
}

// forward has a request judged, and passes it on to an address.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, address *url.URL) {
	to, err := targetOf(address)
	if usualPorts[address.Scheme] == "" || address.Opaque != "" {
		err = fmt.Errorf("a request to the proxy needs a whole http:// or https:// address, not %.80q", r.RequestURI)
	}
	if err != nil {
		p.refuse(w, err)
		return
	}
	u := to.url(address.Scheme)
	u.Path, u.RawPath = cmp.Or(address.Path, "/"), address.RawPath
	// The rules ignore a query, and it may hold a signature, so the journal does without.
	effect := abi.Effect{Kind: abi.HTTP, Method: r.Method, URL: u.String(), Process: true}
	u.RawQuery = address.RawQuery
	relay := httputil.ReverseProxy{
		Rewrite: func(pr *httputil.ProxyRequest) {
			pr.Out.URL, pr.Out.Host = u, ""
			if pr.Out.Body != nil {
				pr.Out.Body = &staysEnded{ReadCloser: pr.Out.Body}
			}
			// After any other upgrade, such as to HTTP/2, further requests would go unseen.
			if !strings.EqualFold(pr.Out.Header.Get("Upgrade"), "websocket") {
				pr.Out.Header.Del("Upgrade")
				pr.Out.Header.Del("Connection")
			}
			for _, name := range methodOverrides {
				pr.Out.Header.Del(name)
			}
		},
		// The request's own context would pass on answers such as Early Hints, with nothing concealed.
		Transport: roundTripper(func(out *http.Request) (*http.Response, error) {
			return p.send(out.WithContext(r.Context()), to, effect)
		}),
		FlushInterval: -1, ErrorLog: silent,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { fail(w, err) },
	}
	relay.ServeHTTP(w, r)
}

// methodOverrides are headers by which many servers let a request stand for another.
var methodOverrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url"}

// staysEnded is a request's body. The server closes that when the answer begins, and
// the transport, which reads once more after the end, would take that for a failure.
type staysEnded struct {
	io.ReadCloser
	ended bool
}

func (b *staysEnded) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	n, err := b.ReadCloser.Read(p)
	b.ended = errors.Is(err, io.EOF)
	return n, err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (p *Proxy) send(request *http.Request, to target, effect abi.Effect) (response *http.Response, _ error) {
	err := p.Guard.Permit(request.Context(), effect, func(reach Reach) error {
		secrets, err := p.authorize(request, to, effect)
		if err != nil {
			return err
		}
		response, err = p.roundTrip(request, to, reach) //nolint:bodyclose // it is returned, or closed below
		if err == nil {
			err = secrets.conceal(response)
		}
		if err != nil && !errors.Is(err, ErrRefused) {
			err = errors.New(secrets.without(err.Error())) // it may quote what the server sent
		}
		return err
	})
	if err != nil && response != nil {
		response.Body.Close()
		return nil, err
	}
	return response, err
}
