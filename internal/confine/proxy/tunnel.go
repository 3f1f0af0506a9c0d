package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/rule"
)

// tlsHandshake is the first byte of a TLS connection. Some servers let a tlsAlert come before it.
const tlsAlert, tlsHandshake = 21, 22

// connect serves a client that wants a connection. answer tells the client how that
// went, and returns its side of the connection, or nil.
func (p *Proxy) connect(ctx context.Context, to target, answer func(refusal error) *client) {
	connection := to.connection()
	if p.looksInside(connection) {
		if c := answer(nil); c != nil {
			p.serveRequests(ctx, c, to)
		}
		return
	}
	var server net.Conn
	err := p.Guard.Permit(ctx, connection, func(reach Reach) (err error) {
		server, err = p.dial(ctx, to, reach)
		return err
	})
	if server != nil {
		defer server.Close()
		defer context.AfterFunc(ctx, func() { server.Close() })()
	}
	c := answer(err)
	switch {
	case c == nil:
	case to.isLoopback():
		Join(c, server, nil)
	case (to.port == 80 || to.port == 443) && !c.startsWith(tlsHandshake):
		// Many sites share an address, and a plain request could name another.
		server.Close()
		if c.ahead.Buffered() > 0 {
			p.serveRequests(ctx, c, to)
		}
	default:
		Join(c, server, func() bool { return p.passHello(ctx, c, server, to) })
	}
}

func (p *Proxy) looksInside(connection abi.Effect) bool {
	return p.Guard.LooksInside(connection) || slices.ContainsFunc(p.Credentials, func(c Credential) bool { return rule.Covers(c.Host, connection) })
}

// passHello reports whether a client may go on. If it starts TLS, it must name the host that was permitted.
func (p *Proxy) passHello(ctx context.Context, c *client, server net.Conn, to target) bool {
	if !c.startsWith(tlsHandshake) && !c.startsWith(tlsAlert) {
		return true
	}
	var hello bytes.Buffer
	var name string
	read := false
	// The handshake ends when the hello has been read.
	_ = tls.Server(listening{c, io.TeeReader(c, &hello)}, &tls.Config{GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
		name, read = info.ServerName, true
		return nil, io.EOF
	}}).HandshakeContext(ctx)
	if _, notAddress := netip.ParseAddr(to.host); !read || !to.goesBy(name) && (name != "" || notAddress != nil) {
		p.Guard.Report(fmt.Sprintf("a connection to %s was closed, because its TLS named %.80q instead", to.host, name))
		return false
	}
	_, err := hello.WriteTo(server)
	return err == nil
}

// listening is a connection that only reads.
type listening struct {
	net.Conn
	from io.Reader
}

func (l listening) Read(p []byte) (int, error) { return l.from.Read(p) }
func (listening) Write(p []byte) (int, error)  { return len(p), nil }

// Join copies between two connections until both have ended, and closes them. Nothing
// of the first is copied unless mayStart, which may be nil, reports true.
func Join(first, second net.Conn, mayStart func() bool) {
	closeBoth := func() {
		first.Close()
		second.Close()
	}
	defer closeBoth()
	pass := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		half, ok := innermost(to).(interface{ CloseWrite() error })
		if err != nil || !ok || half.CloseWrite() != nil {
			closeBoth()
		}
	}
	var back sync.WaitGroup
	defer back.Wait()
	back.Go(func() { pass(innermost(first), second) })
	if mayStart == nil || mayStart() {
		pass(second, first)
	} else {
		closeBoth()
	}
}

// innermost returns the socket under a client, to which the kernel can copy by itself.
func innermost(conn net.Conn) net.Conn {
	for {
		c, wraps := conn.(*client)
		if !wraps {
			return conn
		}
		conn = c.Conn
	}
}
