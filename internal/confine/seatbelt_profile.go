package confine

import (
	"fmt"
	"maps"
	"net"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/rule"
)

// baseProfile is what any program needs. It leaves out the services that would act for a
// command, such as launchd, Launch Services, the preferences and the keychain, and the
// sysctl that shows another process's environment. The two fcntl calls change a file
// through a descriptor that is open for reading, and the default does not cover them.
const baseProfile = `(version 1)
(deny default)
(deny system-fcntl (fcntl-command 80 110))
(allow process-exec process-fork file-read-metadata ipc-posix-sem pseudo-tty)
(allow file-read* (literal "/"))
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name-prefix "sysctl.proc_") (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname") (sysctl-name "kern.ngroups")
  (sysctl-name "kern.secure_kernel") (sysctl-name "kern.tcsm_available") (sysctl-name "kern.tcsm_enable")
  (sysctl-name "kern.usrstack64") (sysctl-name "kern.version") (sysctl-name "vm.loadavg"))
(allow sysctl-write (sysctl-name "kern.grade_cputype") (sysctl-name "kern.tcsm_enable"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.PowerManagement.control")
  (global-name "com.apple.system.notification_center"))
(allow ipc-posix-shm-read* (ipc-posix-name "apple.shm.notification_center"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper"))
(allow file-write-data (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
`

// terminalProfile gives a command the terminals that it makes itself, and none of the user's.
const terminalProfile = `(deny file-read* file-write* (regex "^/dev/ttys[0-9]"))
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx")
  (require-all (regex "^/dev/ttys[0-9]") (extension "com.apple.sandbox.pty")))
`

// networkProfile opens IP and names, and no other Unix socket.
const networkProfile = `(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow system-socket)
(allow sysctl-read (sysctl-name-prefix "net."))
(allow mach-lookup (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`

// trustProfile opens the service that checks certificates for Go and for Apple's own libraries.
// It fetches addresses that a certificate names, so it is a narrow way past the proxy.
const trustProfile = `(allow mach-lookup (global-name "com.apple.trustd.agent"))
`

// socketProfile returns what a command may connect to and listen on. Its own Unix sockets are those
// in temp, to which it cannot move another. Seatbelt cannot tell its ports from the machine's.
func socketProfile(o Options, temp string) string {
	text := fmt.Sprintf(`(allow network-bind network-inbound (local unix-socket %[1]s))
(allow network-outbound (remote unix-socket %[1]s))
(deny file-write-unlink file-link (require-all (vnode-type SOCKET) (require-not %[1]s)))
`, filters("subpath", []string{temp})[0])
	if o.Network {
		return text + networkProfile + trustProfile
	}
	if o.ProxyPort == 0 {
		return text
	}
	ports := []int{o.ProxyPort}
	if o.Server == nil { // only the proxy knows a server's grants
		ports = append(ports, openPorts(o.Rules)...)
	}
	for _, port := range ports {
		text += fmt.Sprintf("(allow network-outbound (remote tcp \"localhost:%d\"))\n", port)
	}
	if o.Server == nil && o.Rules.OpensAHost() {
		text += trustProfile
	}
	return text
}

// openPorts returns the ports of the machine that the rules allow outright, by each of its names.
func openPorts(rules *rule.Set) (ports []int) {
	for _, local := range rules.LocalPorts() {
		scheme := "tcp://" // as the proxy has it
		if local.Port == 80 {
			scheme = "http://"
		}
		refused := slices.ContainsFunc(rule.Localhost, func(host string) bool {
			address := net.JoinHostPort(host, strconv.Itoa(int(local.Port)))
			e := abi.Effect{Kind: abi.HTTP, Method: rule.Connect, URL: scheme + address, Process: true}
			return rules.JudgeEffect(e).Verdict != event.Allow || rules.LooksInside(e)
		})
		if !refused {
			ports = append(ports, int(local.Port))
		}
	}
	return ports
}

// profile returns a layout in Seatbelt's language, where the last rule that
// matches counts. The globs also hold for files that do not exist yet.
func profile(l *layout, unreadable, unwritable []rule.Glob) string {
	requested := func(a access) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(l.requests)), func(path string) bool { return l.requests[path]&a == 0 })
	}
	kept := requested(protected)
	for _, p := range l.pins {
		kept = append(kept, p.path)
	}

	text := baseProfile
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
