package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"oras.land/oras-go/v2/registry/remote/retry"
)

const (
	connectTimeout = 10 * time.Second
	replyTimeout   = 30 * time.Second
	requestTimeout = 10 * time.Minute
)

func httpClient(plain bool) *http.Client {
	base := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: replyTimeout, IdleConnTimeout: replyTimeout, MaxIdleConnsPerHost: 4,
	}
	policy := &retry.GenericPolicy{
		Backoff: retry.DefaultBackoff, MinWait: 200 * time.Millisecond, MaxWait: 3 * time.Second, MaxRetry: 3,
		// With no network, say so at once.
		Retryable: func(response *http.Response, err error) (bool, error) {
			if err != nil {
				return false, err
			}
			return retry.DefaultPredicate(response, nil)
		},
	}
	return &http.Client{Timeout: requestTimeout, Transport: encrypted{&retry.Transport{Base: base, Policy: func() retry.Policy { return policy }}, plain}}
}

// encrypted refuses plain HTTP, also where a redirect or a token service leads.
type encrypted struct {
	http.RoundTripper
	// exceptLoopback is set for a registry that is itself plain HTTP on loopback.
	exceptLoopback bool
}

func (e encrypted) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme == "https" || e.exceptLoopback && loopback(r.URL) {
		return e.RoundTripper.RoundTrip(r)
	}
	if r.Body != nil {
		r.Body.Close()
	}
	return nil, fmt.Errorf("it leads to %s over plain HTTP, which is only for a registry on loopback", r.URL.Host)
}

func loopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && address.IsLoopback()
}

// speaksPlainHTTP reports whether a registry is on loopback and has no TLS.
func speaksPlainHTTP(ctx context.Context, host string) bool {
	u := &url.URL{Host: host}
	if !loopback(u) {
		return false
	}
	if u.Port() == "" {
		host += ":443"
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: connectTimeout}}
	conn, err := dialer.DialContext(ctx, "tcp", host)
	if err == nil {
		conn.Close()
	}
	_, hasTLS := errors.AsType[*tls.CertificateVerificationError](err)
	return err != nil && !hasTLS
}
