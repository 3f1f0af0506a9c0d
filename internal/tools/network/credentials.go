package network

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/confine/proxy"
	"github.com/bridle/bridle/internal/rule"
)

// issueStandIns gives a command's proxy the credentials, and returns the variables for those that the command may use.
// The proxy needs the others too: a host may show one command the token that another has sent.
func (l *Link) issueStandIns(effects []abi.Effect) (env []string) {
	if effects == nil {
		return nil
	}
	issued := map[string]string{} // by token, since one may serve several hosts
	for _, c := range l.network.Shell.Credentials {
		token := strings.TrimSpace(os.Getenv(c.Env))
		if token == "" {
			l.guard.withheld[c.Host] = fmt.Sprintf("the credential for %s needs the variable %s, which is not set", c.Host, c.Env)
			continue
		}
		standIn := "bridle_stand_in_" + strings.ToLower(rand.Text())
		if runsOnly(c.Commands, effects) {
			standIn = cmp.Or(issued[token], standIn)
			issued[token] = standIn
			env = append(env, c.Env+"="+standIn)
		} else {
			l.guard.withheld[c.Host] = fmt.Sprintf("%s is set only for a call whose every command is one of: %s", c.Env, strings.Join(c.Commands, ", "))
		}
		l.proxy.Credentials = append(l.proxy.Credentials, proxy.Credential{Host: c.Host, StandIn: standIn, Token: token, Login: c.Scheme == "basic", Header: c.Header})
	}
	if env == nil {
		return nil
	}
	// Git reads no token from a variable. Its password holds every stand-in, and the proxy
	// picks the one for the request. The empty value drops the user's own helpers.
	password := strings.Join(slices.Sorted(maps.Values(issued)), ".")
	return append(env, "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=credential.helper", "GIT_CONFIG_VALUE_0=", "GIT_CONFIG_KEY_1=credential.helper",
		"GIT_CONFIG_VALUE_1=!f() { cat >/dev/null; echo username=x-access-token; echo password="+password+"; }; f")
}

// plainVariable matches an expansion that can run nothing, unlike $((…)) or ${X@P}.
var plainVariable = lazy.Regexp(`\$\w+|\$\{\w+\}`)

// runsOnly reports whether each command of a call but cd fits one of some patterns, if there are any.
// A * in those also covers words with plain variables, since that is how a command names its stand-in.
func runsOnly(patterns []string, effects []abi.Effect) bool {
	return patterns == nil || !slices.ContainsFunc(effects, func(e abi.Effect) bool {
		mayRun := func(i int) bool { return strings.ContainsAny(plainVariable().ReplaceAllString(e.Argv[i], ""), "$`") }
		fits := func(pattern string) bool { return rule.AlwaysFits(pattern, e) }
		return e.Kind == abi.Shell && (slices.ContainsFunc(e.Unknown, mayRun) || !fits("cd *") && !slices.ContainsFunc(patterns, fits))
	})
}
