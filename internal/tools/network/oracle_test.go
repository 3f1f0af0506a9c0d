package network

import (
	"slices"
	"strings"
)

// This file says what the manual promises, and shares no code with package rule.

type verdict int

const (
	allow verdict = iota + 1
	ask
	deny
)

// A port is a number, or one of the two that each case opens on this machine.
const firstPort, secondPort = "first", "second"

// innerHost is a name that leads to this machine.
const innerHost = "inner.test"

var (
	remoteHosts = []string{"a.example.test", "b.example.test", "other.test"}
	localHosts  = []string{"localhost", "127.0.0.1"}
	methods     = []string{"GET", "POST", "PUT"}
	cleanPaths  = []string{"/open/x", "/secret/x", "/x"}
)

type place struct{ host, port string }

func (p place) isLocal() bool { return slices.Contains(localHosts, p.host) }

func sameHost(a, b string) bool {
	return a == b || slices.Contains(localHosts, a) && slices.Contains(localHosts, b)
}

// use is a request, or a whole connection if it has no method.
type use struct {
	place
	method, path string
}

// pattern is a rule. One with no host is the bare word http.
type pattern struct {
	verdict                    verdict
	method, host, port, folder string
}

func (p pattern) whole() bool { return p.method == "" && p.folder == "" }

func (p pattern) reaches(to place) bool {
	everywhere := p.host == "" || p.host == "*"
	if p.verdict == allow && (everywhere || to.isLocal() && p.port == "") {
		return false
	}
	wild := strings.HasPrefix(p.host, "*.") && strings.HasSuffix(to.host, p.host[1:])
	return (everywhere || wild || sameHost(p.host, to.host)) && (p.port == "" || p.port == to.port)
}

func (p pattern) covers(u use) bool {
	return p.reaches(u.place) && (p.method == "" || p.method == u.method) && (p.folder == "" || strings.HasPrefix(u.path, p.folder+"/"))
}

// terms are all that bears on a connection.
type terms struct {
	rules, subAgent, policy []pattern
	// mode is "", "read-only" or "plan", and policyKind "", "ceiling" or "only hosts".
	mode, policyKind string
	// hook gives a verdict on some hosts.
	hook map[string]verdict
	// person is "nobody", "yes" or "no".
	person string
}

func gravest(patterns []pattern, u use, otherwise verdict) (v verdict) {
	for _, p := range patterns {
		if p.covers(u) {
			v = max(v, p.verdict)
		}
	}
	if v == 0 {
		return otherwise
	}
	return v
}

// pass reports whether a use passes the gate. Only then may its host be resolved.
func (t terms) pass(u use) bool {
	// A sub-agent's own allow rules add nothing.
	v := max(gravest(t.rules, u, ask), gravest(t.subAgent, u, allow), t.hook[u.host])
	if t.mode != "" {
		v = max(v, ask)
	}
	if t.policyKind != "" {
		v = max(v, gravest(t.policy, u, map[string]verdict{"ceiling": ask, "only hosts": deny}[t.policyKind]))
	}
	return v == allow || v == ask && t.person == "yes"
}

// permit reports whether a use may also reach the address that its host has.
func (t terms) permit(u use) bool {
	namesPort := func(p pattern) bool { return p.verdict != deny && p.host == innerHost && p.port != "" && p.covers(u) }
	return t.pass(u) && (u.host != innerHost || slices.ContainsFunc(t.rules, namesPort))
}

// uses lists every use of a place.
func uses(to place) []use {
	all := []use{{place: to}}
	for _, method := range methods {
		for _, path := range cleanPaths {
			all = append(all, use{to, method, path})
		}
	}
	return all
}

func (t terms) permitSome(to place) bool { return slices.ContainsFunc(uses(to), t.permit) }

func (t terms) permitAll(to place) bool {
	return !slices.ContainsFunc(uses(to), func(u use) bool { return !t.permit(u) })
}

// tellRequestsApart reports whether a rule with a method or a path bears on a place.
func (t terms) tellRequestsApart(to place) bool {
	return slices.ContainsFunc(slices.Concat(t.rules, t.subAgent, t.policy), func(p pattern) bool { return !p.whole() && p.reaches(to) })
}
