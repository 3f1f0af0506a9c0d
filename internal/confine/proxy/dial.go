package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"time"

	"golang.org/x/net/http/httpproxy"
	xproxy "golang.org/x/net/proxy"
)

// route is a way to a server.
type route struct {
	reach Reach
	// via is the user's own proxy, or "".
	via    string
	secure bool
}

const dialTime = 30 * time.Second

// upstream returns the user's own proxy for a target, or nil.
func upstream(scheme string, to target) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	all := cmp.Or(os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	config.HTTPProxy, config.HTTPSProxy = cmp.Or(config.HTTPProxy, all), cmp.Or(config.HTTPSProxy, all)
	via, err := config.ProxyFunc()(to.url(scheme))
	if err != nil {
		return nil, errors.New("the user's proxy variable is malformed") // it may hold a password
	}
	return via, nil
}

// usersProxy returns the user's proxy for a target, or nil. That one dials by itself, so this
// first checks what a name that no rule spells out means here, if it means anything.
func usersProxy(ctx context.Context, scheme string, to target, reach Reach) (*url.URL, error) {
	via, err := upstream(scheme, to)
	if via == nil || reach != PublicOnly {
		return via, err
	}
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", to.host)
	for _, address := range addresses {
		if err := reach.check(to.String(), netip.AddrPortFrom(address, to.port)); err != nil {
			return nil, err
		}
	}
	return via, nil
}

var dialAny = (&net.Dialer{Timeout: dialTime}).DialContext

// roundTrip sends a request. It shares connections only with others of the same reach.
func (p *Proxy) roundTrip(request *http.Request, to target, reach Reach) (*http.Response, error) {
	via, err := usersProxy(request.Context(), request.URL.Scheme, to, reach)
	if err != nil {
		return nil, err
	}
	way := route{reach: reach, secure: request.URL.Scheme == "https"}
	if via != nil {
		way.via = via.String()
	}
	p.mu.Lock()
	transport := p.transports[way]
	if transport == nil {
		transport = &http.Transport{
			DialContext: reach.dial, DisableCompression: true, TLSHandshakeTimeout: dialTime, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
			MaxResponseHeaderBytes: 1 << 20, ExpectContinueTimeout: time.Second,
		}
		if via != nil {
			transport.DialContext, transport.Proxy = dialAny, http.ProxyURL(via)
		}
		if p.Roots != nil && (way.secure || via != nil && via.Scheme == "https") {
			transport.TLSClientConfig = &tls.Config{RootCAs: p.Roots()}
		}
		if p.transports == nil {
			p.transports = map[route]*http.Transport{}
		}
		p.transports[way] = transport
	}
	p.mu.Unlock()
	return transport.RoundTrip(request)
}

// dial opens a connection for a tunnel.
func (p *Proxy) dial(ctx context.Context, to target, reach Reach) (net.Conn, error) {
	via, err := usersProxy(ctx, "https", to, reach)
	switch {
	case err != nil:
		return nil, err
	case via == nil:
		return reach.dial(ctx, "tcp", to.String())
	}
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	conn, err := p.dialThrough(ctx, via, to)
	if err != nil {
		return nil, fmt.Errorf("the user's proxy %s: %w", via.Host, err)
	}
	return conn, nil
}

func (p *Proxy) dialThrough(ctx context.Context, via *url.URL, to target) (net.Conn, error) {
	if usualPorts[via.Scheme] == "" {
		dialer, err := xproxy.FromURL(via, xproxy.Direct)
		if err != nil {
			return nil, err
		}
		return dialer.(xproxy.ContextDialer).DialContext(ctx, "tcp", to.String())
	}
	conn, err := dialAny(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), usualPorts[via.Scheme])))
	if err != nil {
		return nil, err
	}
	if via.Scheme == "https" {
		config := &tls.Config{ServerName: via.Hostname()}
		if p.Roots != nil {
			config.RootCAs = p.Roots()
		}
		conn = tls.Client(conn, config)
	}
	c := newClient(conn)
	stop := context.AfterFunc(ctx, func() { c.Close() })
	defer stop()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{"User-Agent": {"bridle"}}}
	if password, _ := via.User.Password(); via.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+encode(via.User.Username()+":"+password))
	}
	if err := request.Write(c); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	response, err := http.ReadResponse(c.ahead, request) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("it answered %d", response.StatusCode)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}
