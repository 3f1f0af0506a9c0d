// Package confine makes the OS sandbox in which package process runs a command:
// bubblewrap on Linux, and sandbox-exec on macOS.
//
// The command sees the system, the toolchains, the workspace and what the path
// rules allow, and has no network. On Linux it also has its own processes,
// loopback, /tmp and /run.
//
// Start at [New]. layout.go gives the access to each path, for both systems, with
// the tables of toolchains.go, caches.go and settings.go. On Linux, view_linux.go makes
// mounts of that, and on macOS, seatbelt_profile.go a profile. [Probe] tries a
// backend before it is relied on.
package confine

import (
	"context"
	"errors"
	"slices"

	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// Options describe one command's sandbox.
type Options struct {
	// Rules give the workspace, the preset and the path rules.
	Rules *rule.Set
	// Network gives the command the machine's network.
	Network bool
	// Loopback, if set, is shared with the other commands that are given it.
	Loopback *Loopback
	// ProxyPort, on macOS, is the port of the machine's loopback at which the command has its proxy.
	ProxyPort int
	// Lasting marks a command that runs on while the user works. It can read
	// git's files, and change none.
	Lasting bool
	// Cache, if set, is a folder that the command can write whatever the rules say: see [CacheFolder].
	Cache string
	// Server is set for an MCP server.
	Server *Server
	// Command is the command's text. It tells which package caches to make ready.
	Command string
}

// Sandbox confines one command, as its [process.Command.Sandbox]. Starting
// that command closes the sandbox in the end. Close one that is never used.
type Sandbox struct {
	// Temp is the command's folder for temporary files.
	Temp string
	// Env are variables for the command, which send what programs write to where the sandbox lets them.
	Env []string
	// SocketBan, if not nil, says why the command can open no Unix socket, not even its own.
	SocketBan error

	// outer is the backend's program, with the arguments and variables that it needs.
	outer   process.Command
	release func()
	layout  *layout
	staging *stagingWatch
}

// New prepares a sandbox. It fails if the sandbox cannot keep every rule, and if [Probe] does.
func New(ctx context.Context, o Options) (*Sandbox, error) {
	s, err := prepare(ctx, o)
	if err != nil {
		return nil, err
	}
	s.Env = s.variables(o)
	if !o.Lasting && o.Rules.Preset > rule.ReadOnly {
		s.staging = watchStaging(s.layout, o)
	}
	return s, nil
}

func prepare(ctx context.Context, o Options) (*Sandbox, error) {
	program, err := checkedProgram(ctx, o.Rules.Workspace.Root)
	if err != nil {
		return nil, err
	}
	if err := makeTemp(o.Rules.Workspace); err != nil {
		return nil, err
	}
	return native().prepare(ctx, program, o)
}

// Wrap returns the command that runs c in the sandbox, in the workspace's working folder.
func (s *Sandbox) Wrap(c process.Command) process.Command {
	env := joinOptions(slices.Concat(c.Env, s.outer.Env))
	if s.staging != nil {
		s.staging.env = env
	}
	env, setters := deferLoaderVariables(env)
	c.Args = slices.Concat(s.outer.Args, setters, c.Args)
	c.Env = env
	c.Dir, c.Files, c.MemoryFolders, c.Restrict = s.outer.Dir, s.outer.Files, s.outer.MemoryFolders, s.outer.Restrict
	// A session of its own keeps the command from the terminal. With bubblewrap's
	// --new-session, the first process would leave the group before it is bound to
	// die with its parent, and a kill at that moment would miss it.
	c.Launcher = "/bin/sh"
	return c
}

// Lacks reports whether a real path lies outside all that the command is shown.
// It says nothing of whether the path exists.
func (s *Sandbox) Lacks(path string) bool {
	return !s.layout.shows(path) && !workspace.Within("/proc", path) && !workspace.Within("/dev", path)
}

// Shields reports whether the command cannot change a real path in the workspace or its repository.
func (s *Sandbox) Shields(path string) bool {
	return s.layout.covered(path, protected|hidden|replaced) || s.layout.withheld(path)
}

// StandIns returns the secret files that the command does not get as they are.
func (s *Sandbox) StandIns() []string { return s.layout.standIns }

// Close takes back the changes to git that no mount can prevent. On Linux it first
// waits until no process of the sandbox is left. Its error is for the model to read.
func (s *Sandbox) Close() error {
	s.release()
	var errs []error
	for _, p := range s.layout.pins {
		errs = append(errs, p.restore())
	}
	if s.staging != nil {
		errs = append(errs, s.staging.undo())
	}
	return errors.Join(errs...)
}
