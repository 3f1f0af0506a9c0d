package shell

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
	"github.com/bridle/bridle/internal/text/clip"
	"github.com/bridle/bridle/internal/tools/network"
	"github.com/bridle/bridle/internal/workspace"
)

// Server is the sandbox of an MCP server's process.
type Server struct {
	job  command
	view confine.Server
}

// ConfineServer gives cmd the sandbox and the variables that a job would get, fitted to a server.
func (o Options) ConfineServer(ctx context.Context, rules *rule.Set, link *network.Link, cmd *process.Command, view confine.Server) (*Server, error) {
	o.Env = nil // those are named for commands, and may be secrets
	s := &Server{view: view, job: command{
		Options: o, rules: rules, text: strings.Join(cmd.Args, " "), confinement: cmdline.Sandboxed, background: true,
		link: link, started: new(atomic.Pointer[confine.Sandbox]),
	}}
	cmd.Env = append(s.job.environment(), cmd.Env...)
	if err := s.job.confine(ctx, cmd, &view); err != nil {
		return nil, err
	}
	return s, nil
}

// Shields reports whether the server cannot change a path.
func (s *Server) Shields(path string) bool { return s.job.sandbox.Shields(path) }

// StandIns returns the secret files that the server does not get as they are.
func (s *Server) StandIns() []string { return s.job.sandbox.StandIns() }

// readOnlyFailure matches a line that says that something cannot be written.
var readOnlyFailure = lazy.Regexp(`(?im)^.*(read-only file system|EROFS|operation not permitted).*$`)

// PathHint names the lines that would give the server the paths which a failure speaks of. It returns "" if there are none.
func (s *Server) PathHint(failure string) string {
	const most = 3
	failure = clip.Tail(failure, hintWindow)
	var cures []string
	search := func(lines []string, cure func(named string) string) {
		for _, line := range lines {
			for _, match := range pathInText().FindAllStringSubmatch(line, 10) {
				if text := cure(match[1]); text != "" && len(cures) < most && !slices.Contains(cures, text) {
					cures = append(cures, text)
				}
			}
		}
	}
	unwritten := readOnlyFailure().FindAllString(failure, 100)
	if unwritten != nil && s.job.rules.Preset == rule.ReadOnly {
		cures = append(cures, "Under the read-only preset and in plan mode, it can write only to $TMPDIR.")
	} else {
		search(unwritten, s.toWrite)
	}
	if unwritten != nil && cures == nil && len(s.view.Narrowed) > 0 {
		cures = append(cures, "It can write only what its grants cover, and a new file only in a folder that they cover.")
	}
	search(absence().FindAllString(failure, 100), s.toRead)
	if cures == nil {
		return ""
	}
	return "[The server runs in the OS sandbox. " + strings.Join(cures, " ") + "]"
}

func (s *Server) toRead(named string) string {
	path, hidden := s.job.hiddenPath(named)
	// What an API did not find, such as /repos/owner/name, is no file.
	top, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if !hidden || workspace.Follow("/", top) == "" {
		return ""
	}
	return s.cure(abi.Read, path)
}

func (s *Server) toWrite(named string) string {
	rules, w := s.job.rules, s.job.rules.Workspace
	path := w.From(w.Root, strings.TrimSuffix(named, "."))
	found, matched := rules.Match(abi.Effect{Kind: abi.Write, Path: w.Name(path)})
	switch {
	case matched && found.Verdict != event.Allow:
		return fmt.Sprintf("The rule %s keeps it from writing %s.", found.Name, w.Name(path))
	case w.Holds(path) && slices.Contains(strings.Split(w.Name(path), "/"), ".git"):
		return "It cannot change git's files."
	case w.Holds(path) && len(s.view.Narrowed) == 0:
		return ""
	}
	// Only what exists can be opened, so a new file needs its folder.
	if dir := filepath.Dir(path); !confine.TooWide(w, dir) && dir != w.Root {
		path = dir
	}
	for _, given := range confine.NamedPaths(w, s.view.Args[1:]) {
		if workspace.Within(given, path) && !w.Holds(given) && !confine.TooWide(w, given) && !w.Holds(path) {
			path = given
		}
	}
	return s.cure(abi.Write, path)
}

// cure says what the recipe lacks for the server to read or write a path.
func (s *Server) cure(kind abi.EffectKind, path string) string {
	w := s.job.rules.Workspace
	pattern := rule.Literal(w.Name(path))
	if w.Home != "" && workspace.Within(w.Home, path) && !w.Holds(path) {
		pattern = "~" + strings.TrimPrefix(pattern, rule.Literal(w.Home))
	}
	var steps []string
	if s.job.rules.JudgeEffect(abi.Effect{Kind: kind, Path: w.Name(path)}).Verdict != event.Allow || !w.Holds(path) && len(s.view.Narrowed) == 0 {
		steps = append(steps, fmt.Sprintf("allow = [%q] under [permissions]", string(kind)+"("+pattern+")"))
	}
	if slices.Contains(s.view.Narrowed, kind) || slices.Contains(s.view.Narrowed, abi.Read) {
		steps = append(steps, fmt.Sprintf("%s = [%q] to the server's grants", kind, pattern))
	}
	if steps == nil {
		return ""
	}
	return fmt.Sprintf("To let it %s %s, which must exist when it starts, the user can add %s.", kind, strings.TrimPrefix(pattern, "./"), strings.Join(steps, ", and "))
}

// NetworkHint explains a connection that never came to the proxy. It returns "" if the failure speaks of none.
func (s *Server) NetworkHint(failure string) string {
	link := s.job.link
	failure = clip.Tail(failure, hintWindow)
	port := localPort().FindStringSubmatch(failure)
	switch {
	case link.Machine || !networkFailure().MatchString(failure) && !strings.Contains(failure, "fetch failed"):
		return ""
	case link.Fault != nil:
		return fmt.Sprintf("[The server runs in the OS sandbox, and has no network: %v.]", link.Fault)
	case !link.Proxied():
		return `[The server runs in the OS sandbox, and has no network. The user can set network = "rules" under [shell].]`
	case port != nil:
		return fmt.Sprintf("[The server runs in the OS sandbox, with a localhost of its own. To open a service on the machine, "+
			`the user can add allow = ["http(localhost:%s)"] under [permissions].]`, port[1])
	}
	return "[The server runs in the OS sandbox, where the only way to the network is the proxy in $HTTPS_PROXY. " +
		"If it ignores that, as Node's fetch does before version 22.21, the user can set network = true under [shell].]"
}
