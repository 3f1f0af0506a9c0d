// Package egress sends one HTTP request for a guest: bounded, with no redirect
// followed, and to a public address unless told otherwise.
package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/bridle/bridle/abi"
)

const (
	// MaxBody bounds a request's body, and how much of a response's is read.
	MaxBody   = 2 << 20
	maxHeader = 64 << 10
	timeout   = 30 * time.Second
)

// Send makes the request. Unless private is set, it connects only to public
// addresses: the check is on the address that is dialled, so no name can be
// made to lead elsewhere.
func Send(ctx context.Context, request *http.Request, private bool) (abi.HTTPResponse, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no whole answer within %v", timeout))
	defer cancel()
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if at, err := netip.ParseAddrPort(address); !private && (err != nil || !public(at.Addr())) {
			return fmt.Errorf("that is a private address, which needs a rule that names it, such as allow = [\"http(%s)\"]", request.URL.Hostname())
		}
		return nil
	}}
	transport := &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeader}
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return abi.HTTPResponse{}, err
	}
	defer response.Body.Close()

	body, err := io.ReadAll(io.LimitReader(response.Body, MaxBody+1))
	if err != nil {
		return abi.HTTPResponse{}, errors.Join(err, context.Cause(ctx))
	}
	out := abi.HTTPResponse{Status: response.StatusCode, Headers: map[string]string{}, Truncated: len(body) > MaxBody}
	out.Body = text(body[:min(len(body), MaxBody)], response.Header.Get("Content-Type"))
	for name, values := range response.Header {
		out.Headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return out, nil
}

var metaCharset = regexp.MustCompile(`(?i)<meta\s[^>]*charset`)

// text decodes a body that says what its character set is. Any other is UTF-8.
func text(body []byte, contentType string) string {
	encoding, name, certain := charset.DetermineEncoding(body, contentType)
	// Windows-1252 is both the guess where nothing is said, and what a meta tag's Latin-1 means.
	if certain || name != "windows-1252" || metaCharset.Match(body[:min(len(body), 1024)]) && !utf8.Valid(body) {
		if decoded, err := encoding.NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	return strings.ToValidUTF8(strings.TrimPrefix(string(body), "\ufeff"), "\ufffd")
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

func public(a netip.Addr) bool {
	a = a.Unmap().WithZone("")
	if nat64.Contains(a) {
		a, _ = netip.AddrFromSlice(a.AsSlice()[12:])
	}
	return a.IsGlobalUnicast() && !a.IsPrivate() && !slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(a) })
}
