package rule

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/net/idna"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/base/lazy"
)

// requestPattern is [METHOD] HOST[:PORT][/PATH]. A part left out matches anything.
type requestPattern struct {
	method, host, port, path string
}

var (
	methods     = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "*"}
	hostPattern = lazy.Regexp(`^[\w*.-]+$`)
	portPattern = lazy.Regexp(`^([1-9]\d*|\*|)$`)
	parameters  = lazy.Regexp(`;[^/]*`)
)

func parseRequest(pattern string) (requestPattern, error) {
	var p requestPattern
	fields := strings.Fields(pattern)
	if len(fields) == 2 {
		p.method, fields = strings.ToUpper(fields[0]), fields[1:]
	}
	if len(fields) != 1 || strings.Contains(pattern, "://") || strings.HasPrefix(pattern, "domain:") {
		return p, errors.New("write a host, or a method, host and path, such as GET api.example.com/issues/**")
	}
	host, rest, hasPath := strings.Cut(fields[0], "/")
	if hasPath {
		p.path = path.Clean("/" + rest)
	}
	if name, port, err := net.SplitHostPort(host); err == nil {
		host, p.port = name, port
	}
	p.host = hostName(strings.Trim(host, "[]"))
	_, notAddress := netip.ParseAddr(p.host)
	switch {
	case p.method != "" && !slices.Contains(methods, p.method):
		return p, fmt.Errorf("unknown method %q: the methods are %s", p.method, strings.Join(methods, ", "))
	case host != "*" && slices.Contains(methods, host):
		return p, fmt.Errorf("the host is missing; write %s * for every host", host)
	case notAddress != nil && !hostPattern().MatchString(p.host):
		return p, fmt.Errorf("%q is not a host name", host)
	case !portPattern().MatchString(p.port):
		return p, fmt.Errorf("%q is not a port", p.port)
	}
	return p, CheckGlob(p.path)
}

// hostName gives one spelling to all the spellings that reach the same host.
func hostName(host string) string {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String()
	}
	rest := strings.TrimPrefix(host, "*.")
	if ascii, err := idna.Lookup.ToASCII(rest); err == nil {
		host = strings.TrimSuffix(host, rest) + ascii
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// matches judges a request. Servers read dots, backslashes and semicolons in a
// path in different ways. A deny or ask rule (wide) matches if any of those readings
// fits, and an allow rule only if all do.
func (p requestPattern) matches(e abi.Effect, wide bool) bool {
	u, err := url.Parse(e.URL)
	if err != nil {
		return wide
	}
	switch {
	case !p.reaches(u, e.Process, wide):
		return false
	case e.Process && e.Method == Connect:
		return !p.looksInside()
	case !fits(p.method, cmp.Or(strings.ToUpper(e.Method), "GET")):
		return false
	}
	for _, reading := range []string{
		"/" + strings.Trim(u.Path, "/"),
		path.Clean("/" + u.Path),
		path.Clean("/" + parameters().ReplaceAllString(strings.ReplaceAll(u.Path, `\`, "/"), "")),
	} {
		if fit := p.path == "" || doublestar.MatchUnvalidated(p.path, reading); fit == wide {
			return fit
		}
	}
	return !wide
}

func fits(pattern, text string) bool { return pattern == "" || MatchName(pattern, text) }

// reaches reports whether a pattern covers a host and a port. To allow a process anything,
// it must name a host, and on this machine a port too: rules that were written for
// guests' requests must not open more than they meant.
func (p requestPattern) reaches(u *url.URL, process, wide bool) bool {
	host := hostName(u.Hostname())
	if !fits(p.port, cmp.Or(strings.TrimLeft(u.Port(), "0"), map[string]string{"http": "80", "https": "443"}[u.Scheme])) {
		return false
	}
	switch {
	case !process:
	case !wide && (strings.Trim(p.host, "*.") == "" || isLoopback(host) && !p.namesLocalPort()):
		return false
	case slices.Contains(Localhost, host):
		return slices.ContainsFunc(Localhost, func(name string) bool { return fits(p.host, name) })
	}
	return fits(p.host, host)
}

// looksInside reports whether the pattern has a method or a path, which only a look at each request can tell.
func (p requestPattern) looksInside() bool {
	return p.method != "" && p.method != "*" || p.path != "" && p.path != "/**"
}

func (p requestPattern) namesPort() bool { return p.port != "" && p.port != "*" }

func (p requestPattern) namesLocalPort() bool { return isLoopback(p.host) && p.namesPort() }
