package recipe

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// checkEnv never quotes the name, which may be a secret pasted in its place.
func checkEnv(at tomlfile.Place, name string) error {
	if !envName.MatchString(name) {
		return at.Errorf(`%q takes the name of an environment variable, such as "MY_TOKEN", with no $ and no value`, at.Path())
	}
	return nil
}

var (
	variable     = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)
	bareVariable = lazy.Regexp(`(^| )\$[A-Z_][A-Z0-9_]*$`)
)

// Expand replaces each ${NAME} and ${NAME:-DEFAULT} in text. A variable that is
// empty and has no default is an error.
func Expand(text string, getenv func(name string) string) (_ string, err error) {
	text = variable.ReplaceAllStringFunc(text, func(reference string) string {
		name, fallback, optional := strings.Cut(reference[2:len(reference)-1], ":-")
		if value := getenv(name); value != "" {
			return value
		}
		if !optional {
			err = fmt.Errorf("the variable %s is not set", name)
		}
		return fallback
	})
	return text, err
}
