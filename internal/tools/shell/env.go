package shell

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
)

// unattended keeps programs from waiting for a person, or drawing for one. The
// editor fails, so that git does not take a message that nobody wrote.
var unattended = []string{
	"TERM=dumb", "NO_COLOR=1", "PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "GH_PAGER=cat",
	"EDITOR=false", "VISUAL=false", "GIT_EDITOR=false", "GIT_TERMINAL_PROMPT=0", "DEBIAN_FRONTEND=noninteractive",
}

// environment returns the command's variables. Of two with one name, the last counts.
func (c command) environment() []string {
	var env []string
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case c.withholds(value):
		case c.confinement == cmdline.Unconfined || listed(name, c.Env):
			env = append(env, entry)
		default:
			env = append(env, confine.Inherited(entry, c.confinement != cmdline.Sandboxed || c.link.Machine)...)
		}
	}
	return append(append(env, unattended...), process.AgentVariable+"=1", "PWD="+c.rules.Workspace.Dir)
}

// withholds reports whether a value is, or holds, that of a withheld variable.
func (c command) withholds(value string) bool {
	// A local server's key is often a word such as "ollama", which PATH may hold too.
	const shortestKey = 16
	return slices.ContainsFunc(c.Withheld, func(name string) bool {
		secret := os.Getenv(name)
		return secret != "" && (value == secret || len(secret) >= shortestKey && strings.Contains(value, secret))
	})
}

func listed(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return rule.MatchName(pattern, name) || runtime.GOOS == "windows" && strings.EqualFold(pattern, name)
	})
}
