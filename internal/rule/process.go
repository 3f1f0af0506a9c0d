package rule

import (
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
)

// This file says what the http rules mean for the connections of commands and MCP servers.

// Connect is the method of an effect that stands for a whole connection.
const Connect = "CONNECT"

// Localhost holds the names by which programs reach one and the same port of this machine.
var Localhost = []string{"localhost", "127.0.0.1", "::1"}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// SpellsAddress reports whether a request names an address, or localhost, so that whoever
// approves it can see where it leads.
func SpellsAddress(e abi.Effect) bool {
	u, err := url.Parse(e.URL)
	if err != nil {
		return false
	}
	_, err = netip.ParseAddr(u.Hostname())
	return err == nil || hostName(u.Hostname()) == "localhost"
}

// opensHost reports whether a rule spells out a host that it allows or asks about.
func (r bound) opensHost() bool {
	return r.request.host != "" && r.Verdict != event.Deny && !r.narrowing && !strings.Contains(r.request.host, "*")
}

// OpensAHost reports whether the rules let a process reach some host beyond this machine, with no question asked.
func (s *Set) OpensAHost() bool {
	return slices.ContainsFunc(s.rules, func(r bound) bool {
		host := strings.ReplaceAll(r.request.host, "*", "any")
		e := abi.Effect{Kind: abi.HTTP, Method: Connect, URL: "https://" + host, Process: true}
		return host != "" && !isLoopback(host) && r.Verdict == event.Allow && s.JudgeEffect(e).Verdict == event.Allow
	})
}

// LocalPort is a port of this machine.
type LocalPort struct {
	// Host is localhost, or a loopback address.
	Host string
	Port uint16
}

// LocalPorts returns those that allow and ask rules name.
func (s *Set) LocalPorts() (ports []LocalPort) {
	for _, r := range s.rules {
		port, err := strconv.ParseUint(r.request.port, 10, 16)
		if local := (LocalPort{r.request.host, uint16(port)}); err == nil && r.opensHost() && r.request.namesLocalPort() && !slices.Contains(ports, local) {
			ports = append(ports, local)
		}
	}
	return ports
}

// lookingInside yields the rules that have a method or a path, with those of the policies.
func (s *Set) lookingInside(yield func(bound) bool) {
	for _, set := range append([]*Set{s}, s.policies...) {
		for _, r := range set.rules {
			if r.request.looksInside() && !yield(r) {
				return
			}
		}
	}
}

// LooksInside reports whether each request of a connection must be judged by itself.
func (s *Set) LooksInside(connection abi.Effect) bool {
	u, err := url.Parse(connection.URL)
	for r := range s.lookingInside {
		wide := r.Verdict != event.Allow
		if err == nil && r.request.reaches(u, true, wide) && (wide || !s.allowsWhole(connection)) {
			return true
		}
	}
	return false
}

// allowsWhole reports whether the rules, and each policy's, allow a connection with whatever it carries.
func (s *Set) allowsWhole(connection abi.Effect) bool {
	found, _ := s.Match(connection)
	return found.Verdict == event.Allow && !slices.ContainsFunc(s.policies, func(limit *Set) bool { return !limit.allowsWhole(connection) })
}

// HostsLookedInside returns the patterns of the hosts for which [Set.LooksInside] may hold.
func (s *Set) HostsLookedInside() (hosts []string) {
	for r := range s.lookingInside {
		if r.Verdict != event.Allow || strings.Trim(r.request.host, "*.") != "" {
			hosts = append(hosts, r.request.host)
		}
	}
	return hosts
}

// HasMethodOrPath reports whether the pattern of an http rule tells one host's requests apart.
func HasMethodOrPath(pattern string) bool {
	p, _ := parseRequest(pattern) // a bad one has neither
	return p.looksInside()
}

// Allowed returns the patterns of the allow rules for one kind of effect.
func (s *Set) Allowed(kind abi.EffectKind) (patterns []string) {
	for _, r := range s.rules {
		if r.Verdict == event.Allow && r.governs(kind) {
			patterns = append(patterns, r.Pattern)
		}
	}
	return patterns
}

// HostOf returns the host in the pattern of an http rule.
func HostOf(pattern string) string {
	p, _ := parseRequest(pattern) // a bad one has none
	return p.host
}

// Granted reports whether one of some patterns covers a request, or all that a connection may carry.
func Granted(patterns []string, e abi.Effect) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return Covers(pattern, e) && (e.Method != Connect || !HasMethodOrPath(pattern))
	})
}

// Covers reports whether the pattern of an http rule covers a request, as it would in an allow rule for a guest.
// A connection is covered if any request in it may be.
func Covers(pattern string, e abi.Effect) bool {
	p, err := parseRequest(pattern)
	u, bad := url.Parse(e.URL)
	if err != nil || bad != nil {
		return false
	}
	if slices.Contains(Localhost, p.host) && slices.Contains(Localhost, hostName(u.Hostname())) {
		p.host = hostName(u.Hostname())
	}
	if e.Method == Connect {
		return p.reaches(u, false, false)
	}
	e.Process = false
	return p.matches(e, false)
}
