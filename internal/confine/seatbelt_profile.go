package confine

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/rule"
)

// baseProfile is what any program needs. It leaves out the services that would
// act for a command, such as launchd and the keychain, and the sysctl that shows
// another process's environment.
const baseProfile = `(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata ipc-posix-sem)
(allow file-read* (literal "/"))
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name "kern.argmax") (sysctl-name "kern.hostname") (sysctl-name "kern.version")
  (sysctl-name "kern.usrstack64") (sysctl-name "sysctl.proc_translated") (sysctl-name "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
`

// networkProfile opens IP, names and certificates, and no other Unix socket.
const networkProfile = `(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow system-socket)
(allow sysctl-read (sysctl-name-prefix "net."))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`

// profile returns a layout in Seatbelt's language, where the last rule that
// matches counts. The globs also hold for files that do not exist yet.
func profile(l *layout, unreadable, unwritable []rule.Glob, network bool) string {
	requested := func(a access) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(l.requests)), func(path string) bool { return l.requests[path]&a == 0 })
	}
	kept := requested(protected)
	for _, p := range l.pins {
		kept = append(kept, p.path)
	}

	text := baseProfile
	if network {
		text += networkProfile
	}
	add := func(action string, lists ...[]string) {
		// A rule with no filter would cover every file.
		if all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...)))); len(all) > 0 {
			text += fmt.Sprintf("(%s\n  %s)\n", action, strings.Join(all, "\n  "))
		}
	}
	// A folder sorts before what it holds, so the nearest request has the last word.
	for _, path := range requested(absent | readable | writable) {
		switch place := filters("subpath", []string{path}); {
		case l.requests[path]&writable != 0:
			add("allow file-read* file-write*", place)
		case l.requests[path]&readable != 0:
			add("allow file-read*", place)
		case path != "/" && !l.homeOpenedByRule(path):
			add("deny file-read-data file-write*", place)
		}
	}
	add("deny file-write*", filters("subpath", kept), globFilters(unwritable))
	add("deny file-read* file-write*", filters("subpath", requested(hidden|replaced)), globFilters(unreadable))
	// Moving a folder would take a path out from under its rule.
	add("deny file-write-unlink", filters("literal", foldersAbove(slices.Concat(kept, requested(hidden|replaced)))))
	add("allow file-read* file-write*", filters("subpath", requested(cache)))
	add("allow file-read-metadata", filters("literal", foldersAbove(requested(cache))))
	return text
}

var stringSpecial = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

func filters(kind string, values []string) []string {
	made := make([]string, len(values))
	for i, value := range values {
		made[i] = fmt.Sprintf(`(%s "%s")`, kind, stringSpecial.Replace(value))
	}
	return made
}

func globFilters(globs []rule.Glob) (made []string) {
	for _, g := range globs {
		if g.Rest == "" {
			made = append(made, filters("subpath", []string{g.Base})...)
		} else {
			made = append(made, filters("regex", regexps(g))...)
		}
	}
	return made
}

func foldersAbove(paths []string) (folders []string) {
	for _, at := range paths {
		for ; at != path.Dir(at); at = path.Dir(at) {
			folders = append(folders, path.Dir(at))
		}
	}
	return folders
}

// globToken matches an escaped character, a class, a run of stars, or any other
// character. A ] at the start of a class is one of its members.
var globToken = lazy.Regexp(`(?s)\\.|\[[!^]?\]?(?:\\.|[^\]\\])*\]|\*+|.`)

// regexps returns POSIX expressions that together match what a glob covers, in
// either letter case as macOS's disks do. They may match a little more where a
// name is not ASCII, so they are fit only for refusing.
func regexps(g rule.Glob) []string {
	var made []string
	for _, tokens := range alternatives(globToken().FindAllString(g.Rest, -1)) {
		var expr strings.Builder
		expr.WriteString("^" + regexp.QuoteMeta(strings.TrimSuffix(g.Base, "/")) + "/")
		for i := 0; i < len(tokens); i++ {
			switch token := tokens[i]; {
			case token == "**" && (i == 0 || tokens[i-1] == "/") && i+1 < len(tokens) && tokens[i+1] == "/":
				expr.WriteString("([^/]+/)*")
				i++
			case token[0] == '*':
				expr.WriteString("[^/]*")
			case token == "?":
				expr.WriteString("([^/]|" + beyondASCII + ")")
			case token[0] == '[':
				expr.WriteString(class(token))
			case token[0] == '\\':
				expr.WriteString(eitherCase(token[1:]))
			default:
				expr.WriteString(eitherCase(token))
			}
		}
		made = append(made, expr.String()+"(/|$)")
	}
	return made
}

// beyondASCII matches such a character whether the engine counts bytes or characters.
const beyondASCII = "[^ -~]+"

// alternatives returns a pattern's tokens once for each choice in its braces.
func alternatives(tokens []string) [][]string {
	var marks []int // the first group's braces and commas
	depth := 0
	for i, token := range tokens {
		if token == "{" {
			depth++
		}
		if depth == 1 && (token == "{" || token == "," || token == "}") {
			marks = append(marks, i)
		}
		if token != "}" || depth == 0 {
			continue
		}
		depth--
		if depth > 0 {
			continue
		}
		var all [][]string
		for n := range len(marks) - 1 {
			all = append(all, alternatives(slices.Concat(tokens[:marks[0]], tokens[marks[n]+1:marks[n+1]], tokens[i+1:]))...)
		}
		return all
	}
	return [][]string{tokens}
}

// class spells out a class's members, since the two languages escape them differently.
func class(token string) string {
	var plain strings.Builder
	var choices []string
	for c := ' '; c <= '~'; c++ {
		switch member := string(c); {
		case !doublestar.MatchUnvalidated(strings.ToLower(token), strings.ToLower(member)):
		case unicode.IsLetter(c) || unicode.IsDigit(c):
			plain.WriteString(member)
		default:
			choices = append(choices, regexp.QuoteMeta(member))
		}
	}
	if plain.Len() > 0 {
		choices = append(choices, "["+plain.String()+"]")
	}
	if len(choices) == 0 || strings.ContainsAny(token[1:2], "!^") || strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }) {
		choices = append(choices, beyondASCII)
	}
	return "(" + strings.Join(choices, "|") + ")"
}

func eitherCase(char string) string {
	switch lower, upper := strings.ToLower(char), strings.ToUpper(char); {
	case lower == upper:
		return regexp.QuoteMeta(char)
	case len(char) == 1:
		return "[" + lower + upper + "]"
	default:
		return "(" + lower + "|" + upper + ")"
	}
}
