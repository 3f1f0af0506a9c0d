package rule

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"github.com/bridle/bridle/abi"
)

// Example returns a typical request of a process for the pattern of an http rule. It reports
// whether an allow rule with that pattern applies to processes at all.
func Example(pattern string) (_ abi.Effect, applies bool) {
	p, _ := parseRequest(pattern) // a bad one has no host
	fill := strings.NewReplacer("**", "x", "*", "x").Replace
	u := url.URL{Scheme: "https", Host: net.JoinHostPort(fill(p.host), cmp.Or(strings.Trim(p.port, "*"), "443"))}
	e := abi.Effect{Kind: abi.HTTP, Method: Connect, URL: u.String(), Process: true}
	if p.looksInside() {
		u.Path = fill(p.path)
		e.Method, e.URL = cmp.Or(strings.Trim(p.method, "*"), "GET"), u.String()
	}
	return e, p.reaches(&u, true, false)
}
