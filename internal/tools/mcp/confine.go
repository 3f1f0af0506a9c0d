package mcp

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
	"github.com/bridle/bridle/internal/tools/network"
	"github.com/bridle/bridle/internal/workspace"
)

// standing is what a server's process gets under some rules. When it changes, the server starts again.
type standing struct {
	confined bool
	// writes says that it may be able to change the workspace.
	writes bool
	// preset is set only for a confined one.
	preset rule.Preset
}

// standingOf confines a server wherever a command would be, and wherever it has grants, which nothing else would keep.
func standingOf(spec recipe.Server, rules *rule.Set) standing {
	g := spec.Grants
	if spec.URL != "" || spec.Unconfined || cmdline.Intended(rules, false) != cmdline.Sandboxed && !g.Narrow() {
		return standing{writes: true}
	}
	granted := len(g.Write) > 0 || g.Write == nil && (g.Read == nil || len(g.Read) > 0)
	return standing{confined: true, writes: granted && rules.Preset > rule.ReadOnly, preset: rules.Preset}
}

// openings sums up what some rules open to a process, so that a change can be told from a rebinding.
func openings(rules *rule.Set) string {
	return fmt.Sprint(rules.Globs(abi.Read, event.Allow), rules.Globs(abi.Write, event.Allow), rules.Allowed(abi.HTTP))
}

// optOut says how a server is let out of the sandbox.
func optOut(spec recipe.Server) string {
	switch {
	case spec.Literal:
		return "declare it in a recipe with confine = false (in Go, set MCPServer.Unconfined)"
	case spec.Grants.Narrow():
		return "replace the grants in its [[mcp]] with confine = false"
	}
	return "add confine = false to its [[mcp]]"
}

// confine gives cmd its sandbox and its network. The variables in named keep their values, unless they would lead past the proxy.
func (c *conn) confine(cmd *process.Command, named []string) error {
	spec, opts := c.spec, c.opts
	rules := *c.rules
	rules.Workspace.Dir = rules.Workspace.Root
	w := rules.Workspace
	if err := confine.Probe(c.life, w.Root); err != nil {
		return fmt.Errorf("it must run in the OS sandbox, and that does not work here: %w. To run it with all your rights, %s", err, optOut(spec))
	}
	program, err := findProgram(w, cmd.Args[0])
	if err != nil {
		return err
	}
	cmd.Args[0] = program
	view, err := viewOf(w, spec.Grants, cmd.Args)
	if err != nil {
		return err
	}
	c.warnings = slices.Concat(makeGrantedFolders(&rules, spec.Grants.Write), unopenedArguments(&rules, cmd.Args[1:]))

	p := network.Process{Caller: "mcp:" + spec.Name, Command: "the MCP server " + spec.Name, Lasting: true, Clock: &c.clock}
	if spec.Grants.HTTP != nil {
		grantHosts(&p, spec.Grants.HTTP)
	}
	link := opts.Shell.Network.Attach(c.life, p)
	if opts.Shell.CacheDir != "" {
		// Through a cache that they shared, a command could run its code with the server's variables, and a server get past its grants.
		opts.Shell.CacheDir = filepath.Join(opts.Shell.CacheDir, "mcp-"+spec.Name)
	}
	c.sandbox, err = opts.Shell.ConfineServer(c.life, &rules, link, cmd, view)
	if err != nil {
		link.Close()
		return err
	}
	switch {
	case c.online:
		cmd.Env = append(cmd.Env, "npm_config_prefer_online=true")
	case !link.Machine && !slices.ContainsFunc(cmd.Args, func(arg string) bool { return strings.HasSuffix(arg, "@latest") }):
		// Else npx asks its registry at each start, and fails if that is shut, though it has the package.
		cmd.Env = append(cmd.Env, "npm_config_prefer_offline=true")
	}
	cmd.Env = slices.Concat(cmd.Env, named, link.Env)
	c.network = link
	c.audience.follow(link)
	return nil
}

// findProgram says that a program is missing, where the sandbox would only report an exit.
func findProgram(w workspace.Workspace, name string) (string, error) {
	if name != filepath.Base(name) {
		path := w.From(w.Root, name)
		_, err := os.Stat(path)
		return path, err
	}
	if program := process.Find(name); program != "" {
		return program, nil
	}
	return "", fmt.Errorf("%q: executable file not found in $PATH", name)
}

func viewOf(w workspace.Workspace, grants recipe.ServerGrants, args []string) (confine.Server, error) {
	view := confine.Server{Args: args}
	var granted []rule.Rule
	for kind, patterns := range map[abi.EffectKind][]string{abi.Read: grants.Read, abi.Write: grants.Write} {
		if patterns != nil {
			view.Narrowed = append(view.Narrowed, kind)
		}
		for _, pattern := range patterns {
			r, err := rule.Parse(string(kind)+"("+pattern+")", event.Allow, "")
			if err != nil {
				return view, err
			}
			granted = append(granted, r)
		}
	}
	view.Grants = rule.NewSet(w, rule.ReadOnly, false, granted)
	return view, nil
}

// makeGrantedFolders makes the folders in the workspace that are granted as out/** is, since the
// sandbox can open only what exists. It warns of any other place that is missing.
func makeGrantedFolders(rules *rule.Set, patterns []string) (warnings []string) {
	w := rules.Workspace
	for _, pattern := range patterns {
		name, isFolder := strings.CutSuffix(pattern, "/**")
		path := w.From(w.Root, name)
		_, err := os.Lstat(path)
		if err == nil || strings.ContainsAny(name, `*?[{\`) || rules.JudgeEffect(abi.Effect{Kind: abi.Write, Path: w.Name(path)}).Verdict != event.Allow {
			continue
		}
		if isFolder && w.Holds(path) {
			var dir *os.Root
			dir, err = w.OpenDir(path, true)
			if err == nil {
				err = dir.Close()
			}
		}
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("it is granted to write %s, which does not exist and which it cannot make; make it first, or grant its folder", name))
		}
	}
	return warnings
}

const shutAdvice = `a deny or ask rule covers all reading, so it sees only its own program; to withhold just Bridle's tools, name "*read", "glob" and "grep" in its place`

// unopenedArguments warns of the folders that an argument names, and does not open.
func unopenedArguments(rules *rule.Set, args []string) (warnings []string) {
	w := rules.Workspace
	isFolder := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	}
	if confine.ShutsWorkspace(rules) && slices.ContainsFunc(confine.NamedPaths(w, args), isFolder) {
		return []string{shutAdvice}
	}
	for _, path := range confine.NamedPaths(w, args) {
		target := workspace.Follow("/", path)
		opens := func(g rule.Glob) bool { return g.Covers(target) }
		if target == "" || target == "/tmp" || !confine.TooWide(w, target) || slices.ContainsFunc(rules.Globs(abi.Read, event.Allow), opens) {
			continue
		}
		warnings = append(warnings, fmt.Sprintf("an argument names %s, which holds too much to be opened that way; name a folder in it, or add allow = [%q] under [permissions]",
			target, "read("+rule.Literal(target)+")"))
	}
	return warnings
}

// grantHosts holds a process to the patterns of grants.http.
func grantHosts(p *network.Process, patterns []string) {
	partial := slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return !rule.HasMethodOrPath(pattern) })
	p.Grant = func(effects []abi.Effect) error {
		if slices.ContainsFunc(effects, func(e abi.Effect) bool { return !rule.Granted(patterns, e) }) {
			return errors.New("the server's grants do not cover it; the user can add that host to http = […] in the grants of its [[mcp]]")
		}
		return nil
	}
	p.LooksInsideToo = func(connection abi.Effect) bool {
		return !rule.Granted(patterns, connection) && slices.ContainsFunc(partial, func(pattern string) bool { return rule.Covers(pattern, connection) })
	}
	for _, pattern := range partial {
		p.HostsLookedInside = append(p.HostsLookedInside, rule.HostOf(pattern))
	}
}

// shields reports whether the server's process cannot change a path.
func (c *conn) shields(path string) bool { return c.sandbox != nil && c.sandbox.Shields(path) }

// hints says what the sandbox has refused since the last call, or else what it may have had to do with a failure.
func (c *conn) hints(failure string) []string {
	if c.sandbox == nil {
		return nil
	}
	refused, path := c.network.Notes(), c.sandbox.PathHint(failure)
	var unreached string
	if refused == "" {
		unreached = c.sandbox.NetworkHint(failure)
	}
	if path != "" || unreached != "" {
		c.lacking.Store(true)
	}
	return slices.DeleteFunc([]string{refused, unreached, path}, func(hint string) bool { return hint == "" })
}

// startHints says what the user can do about a start that has failed.
func (c *conn) startHints(failure string) []string {
	hints := c.hints(failure)
	if c.sandbox != nil && confine.ShutsWorkspace(c.rules) {
		hints = append(hints, "[Note that "+shutAdvice+".]")
	}
	if c.audience.declined() && !strings.Contains(strings.Join(hints, ""), `"http(`) {
		return append(hints, `[It starts again once the rules have changed. A host is opened under [permissions], as by allow = ["http(HOST)"].]`)
	}
	if c.sandbox == nil || len(hints) > 0 {
		return hints
	}
	if files := c.sandbox.StandIns(); len(files) > 0 {
		hints = append(hints, fmt.Sprintf("[It got a stand-in for %s, without the secret values. Name the variables that it needs in its env.]",
			c.rules.Workspace.Name(files[0])))
	}
	return append(hints, "[It ran in the OS sandbox. If it needs more than rules can open, as a container does, "+optOut(c.spec)+".]")
}
