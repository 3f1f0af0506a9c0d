package secrets

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// finding is a secret at text[start:end].
type finding struct {
	start, end int
	kind       string
}

// detector looks for a secret wherever its trigger stands in the text.
type detector struct {
	trigger string
	// match does bounded work unless it succeeds, which keeps a scan linear.
	match func(text string, at int) (finding, bool)
}

type scanner struct {
	patterns, allow []*regexp.Regexp
	// detectors are listed under the first byte of their trigger.
	detectors [256][]detector
	// begins[a][b] says that some trigger may begin with the bytes a, b. That
	// rules out most positions in a text.
	begins [256][256]bool
}

func newScanner(patterns, allow []*regexp.Regexp) *scanner {
	s := &scanner{patterns: patterns, allow: allow}
	for _, shape := range shapes {
		for _, prefix := range shape.prefixes {
			s.add(prefix, shape.after(prefix))
		}
	}
	s.add("eyJ", matchJWT)
	s.add("://", matchURLPassword)
	s.add("-u ", matchCurlUser)
	for _, scheme := range []string{"Bearer ", "bearer ", "Basic "} {
		s.add(scheme, matchAuthorization)
	}
	for _, ending := range []string{"password ", "token ", "Token ", "key ", "secret ", "PASSWORD ", "TOKEN ", "KEY ", "SECRET "} {
		s.add(ending, matchNextWord)
	}
	s.add(`",`, matchNextArgument)
	s.add(`',`, matchNextArgument)
	s.add("</", matchElement)
	s.add("=", matchAssignment)
	s.add(":", matchAssignment)
	return s
}

func (s *scanner) add(trigger string, match func(string, int) (finding, bool)) {
	first := trigger[0]
	s.detectors[first] = append(s.detectors[first], detector{trigger, match})
	if len(trigger) > 1 {
		s.begins[first][trigger[1]] = true
		return
	}
	for second := range s.begins[first] {
		s.begins[first][second] = true
	}
}

// redact replaces each secret that is not known by a marker. A marker gives its neighbours
// a new boundary, so it goes on until it finds nothing: that makes it idempotent.
func (s *scanner) redact(text string, known func(kind, secret string) bool) string {
	for {
		found := slices.DeleteFunc(s.find(text), func(f finding) bool { return known(f.kind, text[f.start:f.end]) })
		if len(found) == 0 {
			return text
		}
		var out strings.Builder
		out.Grow(len(text))
		done := 0
		for _, f := range found {
			if f.start >= done {
				out.WriteString(text[done:f.start])
				out.WriteString(markerOpen + f.kind + "]")
			}
			done = max(done, f.end)
		}
		out.WriteString(text[done:])
		text = out.String()
	}
}

// find returns the secrets between the markers, in order. They may overlap.
func (s *scanner) find(text string) []finding {
	var all []finding
	for offset := 0; offset < len(text); {
		start, end := nextMarker(text[offset:])
		part := text[offset : offset+start]
		for _, f := range slices.Concat(findPrivateKeys(part), s.detect(part), s.findPatterns(part)) {
			if !s.allowed(part[f.start:f.end]) {
				all = append(all, finding{offset + f.start, offset + f.end, f.kind})
			}
		}
		offset += end
	}
	slices.SortStableFunc(all, func(a, b finding) int { return cmp.Compare(a.start, b.start) })
	return all
}

func (s *scanner) detect(text string) []finding {
	var found []finding
	for at := 0; at+1 < len(text); at++ {
		if !s.begins[text[at]][text[at+1]] {
			continue
		}
		if f, ok := s.matchAt(text, at); ok {
			// A provider's shape names a secret better than its surroundings do.
			if inner, ok := s.matchAt(text, f.start); ok && inner.start == f.start {
				f.kind = inner.kind
			}
			found = append(found, f)
			at = max(at, f.end-1)
		}
	}
	return found
}

func (s *scanner) matchAt(text string, at int) (finding, bool) {
	for _, d := range s.detectors[text[at]] {
		if strings.HasPrefix(text[at:], d.trigger) {
			if f, ok := d.match(text, at); ok {
				return f, true
			}
		}
	}
	return finding{}, false
}

// findPatterns finds the config's patterns, or the first group of those that
// have one.
func (s *scanner) findPatterns(text string) []finding {
	var found []finding
	for _, pattern := range s.patterns {
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			if len(match) > 2 && match[2] >= 0 {
				match = match[2:]
			}
			if match[0] < match[1] {
				found = append(found, finding{match[0], match[1], "secret"})
			}
		}
	}
	return found
}

func (s *scanner) allowed(secret string) bool {
	return slices.ContainsFunc(s.allow, func(pattern *regexp.Regexp) bool { return pattern.MatchString(secret) })
}
