package proxy

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"github.com/bridle/bridle/internal/base/mark"
)

// Reach says where a name may lead. Whoever owns a name can point it at any address.
type Reach int

const (
	// PublicOnly is for a host that no rule spells out.
	PublicOnly Reach = iota
	// NamedHost adds private networks, and the ports 80 and 443 of this machine.
	NamedHost
	// NamedPort adds any port of this machine.
	NamedPort
)

// check refuses an address that is out of reach, and names the rule that would bring it in.
func (r Reach) check(hostAndPort string, at netip.AddrPort) error {
	address := at.Addr().Unmap().WithZone("")
	host, _, _ := net.SplitHostPort(hostAndPort) // a bad one is not the address
	pattern := strings.TrimSuffix(strings.TrimSuffix(hostAndPort, ":443"), ":80")
	what := "a private address"
	switch {
	case Public(address):
		return nil
	case (address.IsLinkLocalUnicast() || slices.Contains(metadata, address)) && host != address.String():
		pattern = netip.AddrPortFrom(address, at.Port()).String()
	case r == PublicOnly:
	case r == NamedHost && pattern == hostAndPort && isThisMachine(address):
		what = "a port of this machine"
	default:
		return nil
	}
	return mark.As(fmt.Errorf("that is %s, which needs a rule that names it, such as allow = [\"http(%s)\"]", what, pattern), ErrRefused)
}

// dial connects to a host. The check is on the address that is dialled, so a name cannot change its meaning in between.
func (r Reach) dial(ctx context.Context, network, hostAndPort string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTime, Control: func(_, address string, _ syscall.RawConn) error {
		at, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return r.check(hostAndPort, at)
	}}
	return dialer.DialContext(ctx, network, hostAndPort)
}

// DialPublic connects only to a public address.
func DialPublic(ctx context.Context, network, hostAndPort string) (net.Conn, error) {
	return PublicOnly.dial(ctx, network, hostAndPort)
}

func isThisMachine(address netip.Addr) bool {
	if address.IsLoopback() || address.IsUnspecified() {
		return true
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}

// metadata are the addresses, beside the link-local ones, at which clouds hand out a machine's credentials.
var metadata = []netip.Addr{netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("100.100.100.200")}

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
