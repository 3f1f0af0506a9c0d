package rule

import (
	"slices"
	"strconv"
)

// UsingPort returns an http rule, of any verdict or of a policy, that names a port of this machine.
func (s *Set) UsingPort(port uint16) (_ Rule, found bool) {
	for _, set := range append([]*Set{s}, s.policies...) {
		for _, r := range set.rules {
			if r.request.usesPort(port) {
				return r.Rule, true
			}
		}
	}
	return Rule{}, false
}

// UsesPort reports whether the pattern of an http rule names a port of this machine.
func UsesPort(pattern string, port uint16) bool {
	p, err := parseRequest(pattern)
	return err == nil && p.usesPort(port)
}

func (p requestPattern) usesPort(port uint16) bool {
	if p.port == "" {
		return isLoopback(p.host) && (port == 80 || port == 443)
	}
	local := isLoopback(p.host) || slices.ContainsFunc(Localhost, func(name string) bool { return fits(p.host, name) })
	return local && p.port == strconv.Itoa(int(port))
}
