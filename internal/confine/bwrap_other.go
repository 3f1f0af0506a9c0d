//go:build !linux

package confine

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

func prepareBubblewrap(context.Context, string, Options) (*Sandbox, error) {
	return nil, errors.ErrUnsupported
}

// Loopback is a network apart from the machine's, which only Linux has.
type Loopback struct{}

// NewLoopback fails.
func NewLoopback(context.Context, ...string) (*Loopback, error) {
	return nil, errors.New("this system's sandbox has no loopback of its own")
}

// Listen fails.
func (*Loopback) Listen(context.Context, netip.AddrPort) (net.Listener, error) {
	return nil, errors.ErrUnsupported
}

// Dial fails.
func (*Loopback) Dial(context.Context, netip.AddrPort) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}

// Close does nothing.
func (*Loopback) Close() error { return nil }
