// Package proxy is the one way out of the OS sandbox's network. It speaks HTTP, CONNECT
// and SOCKS5 on one port, and opens nothing that its [Guard] has not permitted: it does
// not even resolve a name.
//
// Start at [Proxy.Serve]. A connection becomes a tunnel (tunnel.go), or else each of its
// requests is judged (request.go), for which the proxy ends TLS (authority.go) and puts
// real tokens in the place of stand-ins (credential.go). dial.go goes on from there,
// to the addresses that reach.go permits.
package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/rule"
)

// Guard decides what a proxy may open. It must be safe for concurrent use.
type Guard interface {
	// LooksInside reports whether each request of a connection must be judged by itself.
	LooksInside(connection abi.Effect) bool
	// Permit judges a connection or a request, and calls open if it may go on. The error
	// is open's, or else says that it may not.
	Permit(ctx context.Context, e abi.Effect, open func(Reach) error) error
	// Report is told of a connection that the proxy itself has refused.
	Report(why string)
}

// Proxy serves one process and its children.
type Proxy struct {
	Guard Guard
	// Authority may be nil if no TLS is to be ended.
	Authority   *Authority
	Credentials []Credential
	// Roots, if set, returns the authorities that vouch for servers, in place of the system's.
	Roots func() *x509.CertPool
	// Password, if set, is asked of each client, with any user's name.
	Password string

	mu         sync.Mutex
	transports map[route]*http.Transport
}

// Close closes the connections that are kept for further requests.
func (p *Proxy) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.transports {
		t.CloseIdleConnections()
	}
}

// target is where a client wants to go.
type target struct {
	// host is in lower case, with no brackets.
	host string
	port uint16
}

var hostName = lazy.Regexp(`^[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9_])?$`)

// newTarget refuses each spelling that a resolver could read otherwise than the rules do.
func newTarget(host, port string) (target, error) {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return target{}, fmt.Errorf("%.20q is not a port", port)
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return target{address.Unmap().String(), uint16(number)}, nil
	}
	// Resolvers take 2130706433 and 0x7f.1 for addresses. No name ends in a number.
	last := host[strings.LastIndexByte(host, '.')+1:]
	if !hostName().MatchString(host) || strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return target{}, fmt.Errorf("%.80q is not a host's name in ASCII, or an address", host)
	}
	return target{host, uint16(number)}, nil
}

func targetOf(u *url.URL) (target, error) {
	return newTarget(u.Hostname(), cmp.Or(u.Port(), usualPorts[u.Scheme]))
}

var usualPorts = map[string]string{"http": "80", "https": "443"}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

func (t target) url(scheme string) *url.URL {
	return &url.URL{Scheme: scheme, Host: strings.TrimSuffix(t.String(), ":"+usualPorts[scheme])}
}

func (t target) isLoopback() bool {
	address, _ := netip.ParseAddr(t.host)
	return t.host == "localhost" || address.IsLoopback()
}

// goesBy reports whether a client that names a host means this target.
func (t target) goesBy(host string) bool {
	other, err := newTarget(host, "1")
	return err == nil && (other.host == t.host || slices.Contains(rule.Localhost, other.host) && slices.Contains(rule.Localhost, t.host))
}

// connection is the effect of a tunnel to the target.
func (t target) connection() abi.Effect {
	scheme := "https"
	if t.port == 80 {
		scheme = "http"
	} else if t.isLoopback() {
		scheme = "tcp"
	}
	return abi.Effect{Kind: abi.HTTP, Method: rule.Connect, URL: t.url(scheme).String(), Process: true}
}

// client is a connection from the sandbox, of which some has been read ahead.
type client struct {
	net.Conn
	ahead *bufio.Reader
}

func newClient(conn net.Conn) *client { return &client{conn, bufio.NewReader(conn)} }

func (c *client) Read(p []byte) (int, error) { return c.ahead.Read(p) }

// startsWith waits for the client's next byte.
func (c *client) startsWith(b byte) bool {
	next, _ := c.ahead.Peek(1) // whoever reads on gets the error
	return len(next) == 1 && next[0] == b
}

// Serve serves a client of the proxy until it has done, or ctx ends. It closes conn.
func (p *Proxy) Serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	c := newClient(conn)
	if c.startsWith(socksVersion) {
		p.serveSocks(ctx, c)
		return
	}
	serveHTTP(ctx, c, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !p.admits(r):
			w.Header().Set("Proxy-Authenticate", `Basic realm="bridle"`)
			http.Error(w, "This proxy is for one command of Bridle's.", http.StatusProxyAuthRequired)
		case r.Method == http.MethodConnect:
			p.serveConnect(ctx, w, r)
		default:
			p.forward(w, r, r.URL)
		}
	})
}

// ServePort is Serve for a client that knows of no proxy, and means a port of this machine.
func (p *Proxy) ServePort(ctx context.Context, conn net.Conn, host string, port uint16) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	p.connect(ctx, target{host, port}, func(refusal error) *client {
		if refusal != nil {
			return nil
		}
		return newClient(conn)
	})
}

func (p *Proxy) admits(r *http.Request) bool {
	login := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	_, password, _ := login.BasicAuth()
	return p.isPassword(password)
}

func (p *Proxy) isPassword(text string) bool {
	return p.Password == "" || subtle.ConstantTimeCompare([]byte(text), []byte(p.Password)) == 1
}

func (p *Proxy) serveConnect(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	to, err := targetOf(&url.URL{Host: r.Host})
	if err != nil {
		p.refuse(w, err)
		return
	}
	p.connect(ctx, to, func(refusal error) *client {
		if refusal != nil {
			fail(w, refusal)
			return nil
		}
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return nil
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n") // the next read finds a failure
		return &client{conn, buffered.Reader}
	})
}

// ErrRefused marks the error of a connection that may not be made, unlike one that failed.
var ErrRefused = errors.New("refused")

// fail answers a request that did not go out. Clients try again after a 502, but not after a 403.
// The cause is the guard's to tell, so that nobody reads it twice.
func fail(w http.ResponseWriter, why error) {
	if errors.Is(why, ErrRefused) {
		http.Error(w, "Refused by Bridle's proxy.", http.StatusForbidden)
	} else {
		http.Error(w, "Bridle's proxy got no answer that it could pass on.", http.StatusBadGateway)
	}
}

func (p *Proxy) refuse(w http.ResponseWriter, why error) {
	p.Guard.Report(why.Error())
	fail(w, ErrRefused)
}

// serveHTTP serves the requests of one connection, and returns when that has ended and no handler runs.
func serveHTTP(ctx context.Context, conn net.Conn, handle http.HandlerFunc) {
	l := &oneConnection{next: make(chan net.Conn, 1), address: conn.LocalAddr()}
	l.next <- conn
	var handling sync.WaitGroup
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handling.Add(1)
			defer handling.Done()
			handle(w, r)
		}),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				close(l.next)
			}
		},
		MaxHeaderBytes: 256 << 10, ErrorLog: silent, DisableGeneralOptionsHandler: true,
	}
	_ = server.Serve(l) // it ends with the connection
	handling.Wait()
}

var silent = log.New(io.Discard, "", 0)

// oneConnection is a listener that accepts what is in next, until that is closed.
type oneConnection struct {
	next    chan net.Conn
	address net.Addr
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if conn, ok := <-l.next; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.address }
