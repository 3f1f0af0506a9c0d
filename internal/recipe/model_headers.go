package recipe

import (
	"fmt"
	"maps"
	"net/textproto"
	"slices"
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// transportHeaders say where a request goes, or how to read it and its answer.
var transportHeaders = []string{
	"Accept", "Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Content-Type", "Host", "Transfer-Encoding", "Upgrade",
}

// Headers are extra headers as a recipe has them, with ${NAME} in their values.
type Headers map[string]string

// modelHeaders never quotes a value, which may be a secret.
func (b *builder) modelHeaders(table map[string]string) merge {
	return func(at tomlfile.Place) error {
		headers := Headers{}
		for _, name := range slices.Sorted(maps.Keys(table)) {
			canonical := textproto.CanonicalMIMEHeaderKey(name)
			_, twice := headers[canonical]
			switch {
			case !headerName.MatchString(name):
				return at.Errorf(`in %q, a header's name is like "X-Key", with its value after the =`, at.Path())
			case slices.Contains(transportHeaders, canonical):
				return at.Key(name).Errorf("the header %s is Bridle's to set; take it out", name)
			case twice:
				return at.Key(name).Errorf("the header %s is given twice; keep one", name)
			case bareVariable().MatchString(table[name]):
				return at.Key(name).Errorf("in the header %s, a variable needs braces, as in ${MY_TOKEN}", name)
			}
			headers[canonical] = table[name]
		}
		b.recipe.Model.Headers = headers
		b.recipe.Model.Places.Headers = at.String()
		return nil
	}
}

// Variables names the environment variables that the values are read from.
func (h Headers) Variables() (names []string) {
	for _, value := range h {
		for _, match := range variable.FindAllStringSubmatch(value, -1) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ResolvedHeaders are [Headers] with their variables read.
type ResolvedHeaders struct {
	Values map[string][]string
	// Secrets are the values, and those of their variables.
	Secrets []string
	// err is reported by [Model.Ready].
	err error
}

func (h Headers) resolve(getenv func(string) string) (r ResolvedHeaders) {
	if len(h) > 0 {
		r.Values = map[string][]string{}
	}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		value, err := Expand(h[name], func(variable string) string {
			secret := strings.TrimSpace(getenv(variable))
			r.Secrets = append(r.Secrets, secret)
			return secret
		})
		if err != nil {
			r.err = fmt.Errorf("the model's header %s has no value: %w", name, err)
		} else if strings.ContainsFunc(value, unicode.IsControl) {
			r.err = fmt.Errorf("the model's header %s holds a line break or another control character: copy its value again", name)
		}
		r.Values[name] = []string{value}
		r.Secrets = append(r.Secrets, value)
	}
	return r
}
