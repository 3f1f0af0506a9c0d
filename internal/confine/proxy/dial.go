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
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
	xproxy "golang.org/x/net/proxy"

	"github.com/bridle/bridle/internal/base/mark"
)

// route is a way to a server.
type route int

const (
	publicOnly route = iota
	anyAddress
	usersProxy
)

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

// routeTo picks the way to a target. The user's proxy dials by itself, so before going
// there it checks what the name means here, if it means anything.
func routeTo(ctx context.Context, scheme string, to target, private bool) (route, error) {
	via, err := upstream(scheme, to)
	switch {
	case err != nil:
		return 0, err
	case via == nil && private:
		return anyAddress, nil
	case via == nil:
		return publicOnly, nil
	case private:
		return usersProxy, nil
	}
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", to.host)
	if slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !Public(a) }) {
		return 0, errPrivate(to.url(scheme).Host)
	}
	return usersProxy, nil
}

func errPrivate(host string) error {
	return mark.As(fmt.Errorf("that is a private address, which needs a rule that names it, such as allow = [\"http(%s)\"]", host), ErrRefused)
}

// DialPublic connects only to a public address. The check is on the address that is
// dialled, so no name can be made to lead elsewhere.
func DialPublic(ctx context.Context, network, hostAndPort string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTime, Control: func(_, address string, _ syscall.RawConn) error {
		if at, err := netip.ParseAddrPort(address); err != nil || !Public(at.Addr()) {
			return errPrivate(strings.TrimSuffix(strings.TrimSuffix(hostAndPort, ":443"), ":80"))
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, hostAndPort)
}

var dialAny = (&net.Dialer{Timeout: dialTime}).DialContext

func (p *Proxy) allTransports() map[route]*http.Transport {
	p.once.Do(func() {
		p.transports = map[route]*http.Transport{}
		for _, way := range []route{publicOnly, anyAddress, usersProxy} {
			p.transports[way] = &http.Transport{
				DialContext: dialAny, DisableCompression: true, TLSHandshakeTimeout: dialTime, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
				MaxResponseHeaderBytes: 1 << 20, ExpectContinueTimeout: time.Second,
			}
		}
		p.transports[publicOnly].DialContext = DialPublic
		p.transports[usersProxy].Proxy = func(r *http.Request) (*url.URL, error) {
			to, err := targetOf(r.URL)
			if err != nil {
				return nil, err
			}
			return upstream(r.URL.Scheme, to)
		}
	})
	return p.transports
}

// dial opens a connection for a tunnel.
func dial(ctx context.Context, to target, private bool) (net.Conn, error) {
	way, err := routeTo(ctx, "https", to, private)
	switch {
	case err != nil:
		return nil, err
	case way == publicOnly:
		return DialPublic(ctx, "tcp", to.String())
	case way == anyAddress:
		return dialAny(ctx, "tcp", to.String())
	}
	via, err := upstream("https", to)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	conn, err := dialThrough(ctx, via, to)
	if err != nil {
		return nil, fmt.Errorf("the user's proxy %s: %w", via.Host, err)
	}
	return conn, nil
}

func dialThrough(ctx context.Context, via *url.URL, to target) (net.Conn, error) {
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
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname()})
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

// special are ranges that netip counts as global, but which lead to this
// network, to a provider's, or through a translator to any address.
var special = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"), netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"), netip.MustParsePrefix("2001::/32"), netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// Public reports whether an address leads to neither this machine nor its own network.
func Public(a netip.Addr) bool {
	a = a.Unmap().WithZone("")
	if nat64.Contains(a) {
		a, _ = netip.AddrFromSlice(a.AsSlice()[12:])
	}
	return a.IsGlobalUnicast() && !a.IsPrivate() && !slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(a) })
}
