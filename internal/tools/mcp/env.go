package mcp

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/recipe"
)

// GatewaysVariable lists the gateways that a process runs under, so that one
// which is its own server can tell.
const GatewaysVariable = "BRIDLE_GATEWAYS"

// usual are the variables that every server gets, beside LC_*.
var usual = []string{"PATH", "HOME", "LANG", "LANGUAGE", GatewaysVariable}

// usualOnWindows are those without which few programs start there.
var usualOnWindows = strings.Fields(`PATH PATHEXT COMSPEC SYSTEMROOT SYSTEMDRIVE PROGRAMFILES
	USERPROFILE HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA TEMP TMP`)

// variables reads the variables that the recipe names for a server, and
// remembers their values, to keep them out of error messages and results.
type variables struct {
	// literal says that the server's values are given as they are.
	literal bool
	// masks holds pairs of a value and what stands for it, and secrets those
	// that are credentials. A result may need the others, such as a folder.
	masks, secrets []string
	// err is the first failure of expand.
	err error
}

func newVariables(spec recipe.Server) *variables {
	v := &variables{literal: spec.Literal}
	if spec.Literal {
		for _, entry := range spec.Env {
			name, value, _ := strings.Cut(entry, "=")
			v.mask(name, value)
		}
		for name, value := range spec.Headers {
			v.mask(name, withoutScheme(value))
		}
		if _, query, ok := strings.Cut(spec.URL, "?"); ok {
			v.mask("query", query)
		}
	}
	return v
}

const shortestSecret = 8

func (v *variables) mask(name, value string) {
	if len(value) >= shortestSecret {
		v.masks = append(v.masks, value, "${"+name+"}")
	}
	v.maskIfSecret(name, value)
}

var (
	secretName   = lazy.Regexp(`(?i)(token|secret|password|passwd|authorization|cookie|(^|[-_])(pat|pass))$`)
	keyName      = lazy.Regexp(`(?i)key$`)
	urlWithLogin = lazy.Regexp(`://[^/\s:]*:[^/\s]+@`)
)

// maskIfSecret takes a variable or a header as the server gets it.
func (v *variables) maskIfSecret(name, value string) {
	const shortestKey = 16 // a shorter one is more often a name, as of a project
	named := secretName().MatchString(name) || keyName().MatchString(name) && len(value) >= shortestKey
	if len(value) >= shortestSecret && (named || urlWithLogin().MatchString(value)) {
		v.secrets = append(v.secrets, value, "${"+name+"}")
	}
}

// header returns a header's value.
func (v *variables) header(name, value string) string {
	value = v.expand(value)
	v.maskIfSecret(name, withoutScheme(value))
	return value
}

// withoutScheme takes "Bearer", or the like, from a header's value.
func withoutScheme(value string) string { return value[strings.LastIndex(value, " ")+1:] }

func (v *variables) get(name string) string {
	value := os.Getenv(name)
	v.mask(name, value)
	return value
}

func (v *variables) expand(text string) string {
	if v.literal {
		return text
	}
	text, err := recipe.Expand(text, v.get)
	v.err = cmp.Or(v.err, err)
	return text
}

// hide is for an error message, and hideSecrets for a tool's result.
func (v *variables) hide(text string) string {
	return v.hideSecrets(strings.NewReplacer(v.masks...).Replace(text))
}

func (v *variables) hideSecrets(text string) string {
	return strings.NewReplacer(v.secrets...).Replace(text)
}

// inherited returns the variables that every server gets.
func inherited(withheld []string) (env []string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); isUsual(name) && !slices.Contains(withheld, name) {
			env = append(env, entry)
		}
	}
	return env
}

// environment returns the variables that a server's env names.
func (v *variables) environment(named []string) (env []string) {
	for _, entry := range named {
		if name, value, given := strings.Cut(entry, "="); given {
			value = v.expand(value)
			v.maskIfSecret(name, value)
			env = append(env, name+"="+value)
		} else if value := v.get(entry); value != "" {
			env = append(env, entry+"="+value)
		}
	}
	return append(env, process.AgentVariable+"=1")
}

func isUsual(name string) bool {
	if runtime.GOOS == "windows" && slices.Contains(usualOnWindows, strings.ToUpper(name)) {
		return true
	}
	return slices.Contains(usual, name) || strings.HasPrefix(name, "LC_")
}
