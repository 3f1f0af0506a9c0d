package bundle

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
)

const scheme = "oci://"

// Ref names a bundle in a registry. It has a Tag, a Digest or both, and then
// the Digest decides.
type Ref struct{ Registry, Repository, Tag, Digest string }

// IsRef reports whether text is meant as a [Ref].
func IsRef(text string) bool { return strings.HasPrefix(text, scheme) }

const (
	hostPattern = `(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(?::[0-9]+)?`
	partPattern = `[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*`
)

var refPattern = lazy.Regexp(`^` + scheme + `(` + hostPattern + `)/(` + partPattern + `(?:/` + partPattern + `)*)(?::(\w[\w.-]*))?(?:@(.+))?$`)

// ParseRef reads oci://REGISTRY/NAME, followed by :TAG, @sha256:HEX or both.
func ParseRef(text string) (Ref, error) {
	if authority, _, _ := strings.Cut(strings.TrimPrefix(text, scheme), "/"); strings.Contains(authority, "@") && !strings.Contains(authority, "@sha256:") {
		return Ref{}, errors.New(`a bundle's reference cannot hold a login; use "docker login"`)
	}
	m := refPattern().FindStringSubmatch(text)
	switch {
	case m == nil || len(m[3]) > 128:
		return Ref{}, fmt.Errorf("%q is not a bundle's reference, which looks like oci://registry.example.com/team/policy:v1, with the name in lower case", text)
	case m[3] == "" && m[4] == "":
		return Ref{}, fmt.Errorf("%s needs a tag or a digest, as in %[1]s:v1", text)
	case m[4] != "" && !isDigest(m[4]):
		return Ref{}, fmt.Errorf(`%q has a bad digest; one is "sha256:" and 64 hex digits in lower case`, text)
	}
	return Ref{strings.ToLower(m[1]), m[2], m[3], m[4]}, nil
}

// Name is the reference without its tag and digest.
func (r Ref) Name() string { return scheme + r.Registry + "/" + r.Repository }

func (r Ref) String() string {
	text := r.Name()
	if r.Tag != "" {
		text += ":" + r.Tag
	}
	if r.Digest != "" {
		text += "@" + r.Digest
	}
	return text
}

// At returns the reference with a digest.
func (r Ref) At(digest string) Ref {
	r.Digest = digest
	return r
}
