package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/text/suggest"
)

var (
	toolNamePart = lazy.Regexp(`^[A-Za-z0-9]([A-Za-z0-9_-]{0,38}[A-Za-z0-9])?$`)
	toolPattern  = lazy.Regexp(`^[A-Za-z0-9_*-]+$`)
	headerName   = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	hostName     = lazy.Regexp(`^([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:[0-9]+)?$`)
)

const (
	nameAdvice  = "use up to 40 letters, digits, - and single _, with a letter or digit at each end"
	twiceAdvice = "which differs from this one; none replaces another, so make them the same, remove one, or give it another name"
)

// validName reports whether a name can stand on either side of GUEST__TOOL.
func validName(name string) bool {
	return toolNamePart().MatchString(name) && !strings.Contains(name, "__")
}

// GuestName returns the name that a guest's source suggests.
func GuestName(source string) string {
	if ref, err := bundle.ParseRef(source); err == nil {
		return path.Base(ref.Repository)
	}
	source = filepath.ToSlash(strings.TrimPrefix(strings.TrimPrefix(source, "builtin:"), "host:"))
	name := strings.TrimSuffix(path.Base(source), path.Ext(source))
	// Every built guest is DIR/guest.wasm, so the folder is what tells them apart.
	if folder := path.Base(path.Dir(source)); name == "guest" && validName(folder) {
		return folder
	}
	return name
}

// CheckGuestName says why a guest cannot have a name, if it cannot.
func CheckGuestName(name string) error {
	switch {
	case !validName(name):
		return fmt.Errorf("%q cannot name a guest, as it becomes part of its tools' names; %s", name, nameAdvice)
	case name == "mcp":
		return errors.New(`"mcp" is kept for the tools of MCP servers; give the guest another name`)
	case strings.EqualFold(name, "bridle"), strings.EqualFold(name, "goal"):
		return fmt.Errorf("%q is kept for what Bridle itself tells the model; give the guest another name", name)
	}
	return nil
}

func hintOrList(word string, known []string) string {
	return cmp.Or(suggest.Hint(word, known), " (there are "+strings.Join(known, ", ")+")")
}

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
