package shell

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/clip"
	"github.com/bridle/bridle/internal/workspace"
)

var (
	networkFailure = lazy.Regexp(`(?i)network is unreachable|could not resolve|name resolution|no such host|` +
		`name or service not known|dial (tcp|udp)|\bENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED|(failed to|could not|couldn't) connect|connection refused`)
	fileFailure = lazy.Regexp(`(?i)read-only file system|EROFS|resource busy|permission denied|EACCES|not permitted|EPERM|(?m)^bwrap: `)
	// gitFailure is what git says of a tracked file that is hidden.
	gitFailure = lazy.Regexp(`can only add regular files|unsupported file type`)
	// gitLeftBehind is what git says of a file that the OS sandbox kept it from changing.
	gitLeftBehind = lazy.Regexp(`(?m)^(error|warning): unable to (unlink|create file|rmdir) .*: (Read-only file system|Device or resource busy|Operation not permitted)$`)
	// gitSettingsShut is what git says when it cannot change its configuration.
	gitSettingsShut = lazy.Regexp(`could not (write|lock) config file .*: (Read-only file system|Device or resource busy|Operation not permitted)|update of config-file failed`)
	gitCannotSign   = lazy.Regexp(`failed to sign the data|(?s)(Couldn't (load public key|get agent socket)|Load key|ssh-keygen|cannot run ).*failed to write commit object|unable to sign the tag`)
	// gitBranchesOff matches a command that starts a branch at a remote's.
	gitBranchesOff = lazy.Regexp(`\bgit (checkout -[bB]|switch -[cC]|branch) [^\s-]\S* (origin|upstream)/`)
	// absence matches a line that says that something is not there.
	absence = lazy.Regexp(`(?im)^.*(no such file|ENOENT|not found|(cannot|can't|could not|couldn't|failed to|unable to) (find|open|read|load|access|cd)|not exist|not permitted).*$`)
	// pathInText matches a path that starts at the top, or that has a slash and a name after it.
	pathInText = lazy.Regexp("(?:^|[\\s'\"`‘(=])((?:~|[\\w.-]*)/[^\\s'\"`’():,]+)")
)

// hintWindow is how much of the end of an output is searched for signs of the sandbox.
const hintWindow = 30_000

// hint tells the model what it can do about a failure that may be the sandbox's.
func (c *command) hint(output string, failure error) string {
	output = clip.Tail(output, hintWindow)
	if _, ok := errors.AsType[process.Stopped](failure); ok || failure == nil {
		return c.link.Notes()
	}
	if c.sandbox == nil {
		if c.rules.Preset != rule.DangerFullAccess && !c.rules.External && strings.Contains(c.text, "/tmp/") && absence().MatchString(output) {
			return "[Outside the OS sandbox, /tmp is the machine's, not this session's.]"
		}
		return c.credentialHint(output)
	}
	if refused := c.link.Notes(); refused != "" {
		return lines(refused, c.standInHint())
	}
	if gitCannotSign().MatchString(output) {
		return "[Git is set to sign this, and the OS sandbox has neither the user's keys nor their agent. Nothing was committed or tagged, and " +
			"what was staged still is. Run just that git command with `unconfined: true`, which asks the user. Do not turn signing off unless they say so.]"
	}
	return lines(c.limitHint(output), c.absenceHint(output), c.standInHint(), c.credentialHint(output))
}

// credentialHint explains why a command that has no proxy had no token either.
func (c *command) credentialHint(output string) string {
	if c.Network == nil || c.link.Proxied() {
		return ""
	}
	for _, credential := range c.Network.Shell.Credentials {
		if text := c.text + "\n" + output; strings.Contains(text, credential.Env) || strings.Contains(text, credential.Host) {
			return fmt.Sprintf("[%s is not set here. Only a command that runs in the OS sandbox, behind its proxy, can use that credential.]", credential.Env)
		}
	}
	return ""
}

func (c *command) limitHint(output string) string {
	var limit string
	switch {
	case gitSettingsShut().MatchString(output) && !c.background && c.rules.Preset != rule.ReadOnly:
		return gitSettingsHint
	case strings.Contains(c.text, "mod verify") && strings.Contains(output, "is not a directory"):
		return "[In the OS sandbox, those modules are links into the user's cache. To verify that, run: GOPATH= GOMODCACHE= go mod verify]"
	case gitFailure().MatchString(output):
		return "[A rule hides that file from commands. Name the files to add, or leave it out, as in git add -A -- ':!FILE'.]"
	case strings.Contains(output, "cross-device link"):
		return "[In the OS sandbox, a folder that holds a protected file counts as another disk. Use mv or cp, and then git add.]"
	case c.link.Proxied() && c.link.Loopback != nil && c.rules.LocalPorts() != nil && portTaken().MatchString(output):
		return takenHint(c.rules.LocalPorts())
	case c.link.Proxied() && networkFailure().MatchString(output):
		return proxyHint(output)
	case !c.link.Machine && networkFailure().MatchString(output):
		limit = "has no network"
		if c.link.Loopback != nil {
			limit += " but the localhost of this session's confined jobs"
		}
		if c.link.Fault != nil {
			limit += " (" + c.link.Fault.Error() + ")"
		}
	case !fileFailure().MatchString(output):
		return ""
	case c.sandbox.SocketBan != nil && (strings.Contains(output, "EPERM") || strings.Contains(output, "not permitted")):
		limit = "lets this command open no Unix socket, not even its own (" + c.sandbox.SocketBan.Error() + ")"
	case c.rules.Preset == rule.ReadOnly, c.rules.Workspace.None:
		limit = "can write only to $TMPDIR, and shuts protected files"
	case c.background && strings.Contains(output, ".git/"):
		return "[A background job cannot change git's files. Run this in the foreground.]"
	default:
		limit = "can write only to the workspace and $TMPDIR, and shuts protected files and the machine's sockets"
	}
	next := "If that is the cause and the task needs it, call again with `unconfined: true`, which asks the user."
	if c.rules.Preset == rule.ReadOnly {
		next = "The read-only preset allows no way around that."
	}
	return "[This ran in the OS sandbox, which " + limit + ". " + next + "]"
}

const gitSettingsHint = "[The OS sandbox protects git's configuration, so this did not record a remote, an upstream or a setting. " +
	"What else it does is done: a branch is made, renamed, deleted or pushed. Name the remote and branch when you pull or push. " +
	"If the task needs the setting, make just that change with `unconfined: true`, which asks the user.]"

var localPort = lazy.Regexp(`(?i)(?:localhost|127\.0\.0\.1|::1)\]?["')]*(?:[:/]|,? port[ =])(\d+)`)

var portTaken = lazy.Regexp(`(?i)address already in use|EADDRINUSE`)

// takenHint explains why a port on which no job listens may be in use.
func takenHint(ports []rule.LocalPort) string {
	var names []string
	for _, p := range ports {
		names = append(names, fmt.Sprint(p.Port))
	}
	return "[In the OS sandbox, nothing can listen on a port that a rule leads to the user's machine: " + strings.Join(names, ", ") + ".]"
}

// proxyHint explains a connection that never came to the proxy.
func proxyHint(output string) string {
	if match := localPort().FindStringSubmatch(output); match != nil {
		return fmt.Sprintf("[In the OS sandbox, localhost has only this session's own jobs. If that is a service on the user's machine, "+
			`the user can open it under [permissions] with allow = ["http(localhost:%s)"].]`, match[1])
	}
	return "[In the OS sandbox, the only way to the network is the proxy in $HTTPS_PROXY, which also speaks SOCKS5. " +
		"A program that ignores it can resolve no name. Tell it of the proxy, or call again with `unconfined: true`, which asks the user.]"
}

// absenceHint names the rules that would show the paths which the command missed.
// It does not look whether they exist, which the model must not learn.
func (c *command) absenceHint(output string) string {
	const most = 3
	w := c.rules.Workspace
	var rules []string
	for _, line := range absence().FindAllString(output, 100) {
		for _, match := range pathInText().FindAllStringSubmatch(line, 10) {
			path, ok := c.hiddenPath(match[1])
			if w.Home != "" && workspace.Within(w.Home, path) {
				path = "~" + strings.TrimPrefix(rule.Literal(path), rule.Literal(w.Home))
			} else {
				path = rule.Literal(path)
			}
			if text := fmt.Sprintf("%q", "read("+path+")"); ok && len(rules) < most && !slices.Contains(rules, text) {
				rules = append(rules, text)
			}
		}
	}
	switch {
	case len(rules) > 0:
		return "[The OS sandbox shows only the system, the toolchains and the workspace. If that path exists and the task needs it, " +
			"the user can open it under [permissions] with allow = [" + strings.Join(rules, ", ") + "].]"
	case w.None:
		return "[Bridle was started in the home folder or above it, where commands see no files. The user can start it in a project's folder.]"
	}
	return ""
}

// hiddenPath returns the path that a command's message names, if it lies out of the command's sight.
func (c *command) hiddenPath(named string) (string, bool) {
	w := c.rules.Workspace
	path := w.From(w.Dir, strings.TrimSuffix(named, "."))
	// The command can read links in the workspace, so following them reveals nothing.
	const maxLinks = 8
	for range maxLinks {
		dir := filepath.Dir(path)
		target, err := os.Readlink(path)
		if err != nil || !w.Holds(path) || workspace.Follow("/", dir) != dir {
			break
		}
		path = w.From(dir, target)
		// A virtual environment's Python needs its library too.
		if bin := filepath.Dir(path); !w.Holds(path) && filepath.Base(bin) == "bin" && strings.HasPrefix(filepath.Base(path), "python") &&
			!workspace.Within(filepath.Dir(bin), w.Home) {
			path = filepath.Dir(bin)
		}
	}
	// /tmp is the session's own, except for the folders above a workspace or home that lies in it.
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/tmp/"), "/")
	ownTemp := workspace.Within("/tmp", path) && !workspace.Within("/tmp/"+first, w.Root) && !workspace.Within("/tmp/"+first, w.Home)
	return path, !ownTemp && !strings.HasPrefix(named, "//") && c.sandbox.Lacks(path)
}

func (c *command) standInHint() string {
	const most = 5
	var names []string
	for _, path := range c.sandbox.StandIns() {
		names = append(names, c.rules.Workspace.Name(path))
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("[The command got a stand-in for %s, without its secret values. If it needs them, the user can "+
		`open the file under [permissions] with allow = ["read(%s)"].]`, strings.Join(names[:min(most, len(names))], ", "), names[0])
}

// leftBehindHint explains a git command that ends well, though it has done only a
// part of its work. A later "git commit -a" would undo the branch's changes.
func (c *command) leftBehindHint(output string) string {
	output = clip.Tail(output, hintWindow)
	switch {
	case c.sandbox == nil:
		return ""
	case strings.Contains(output, ": unable to ") && gitLeftBehind().MatchString(output):
		return "[Git did only a part of this. The OS sandbox protects the files that it names, so they keep their old content " +
			"and now look like changes of yours. Do not commit them. To finish, restore or remove just those files " +
			"with `unconfined: true`, which asks the user; or tell the user.]"
	case strings.Contains(output, " config") && gitSettingsShut().MatchString(output):
		return gitSettingsHint
	case strings.Contains(c.text, "git ") && gitBranchesOff().MatchString(c.text):
		return "[The branch has no upstream, since the OS sandbox protects git's configuration. Name the remote and branch when you pull or push.]"
	}
	return ""
}
