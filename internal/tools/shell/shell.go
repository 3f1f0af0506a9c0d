// Package shell has the tools that run commands and look after background jobs.
// docs/reference/shell.md describes them.
//
// Start at [Shell.plan]: package cmdline says what a command's text would do, and
// once the gate has let that through, run.go has package process run it.
package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
	"github.com/bridle/bridle/internal/tools/network"
)

// Options are the recipe's [shell] table, and what the host adds to it.
type Options struct {
	// Network, if set, links confined commands to each other and to what the rules allow.
	Network *network.Network
	// Ports knows the session's services, and lists the ports that its jobs have.
	Ports *network.Ports
	// Env names the variables that confined commands get beside the usual ones.
	Env []string
	// Limits bound each command and job.
	Limits process.Limits
	// Withheld names the variables that no command gets, under any name.
	Withheld []string
	// CacheDir holds a cache folder for each workspace's confined commands.
	// Without it, their caches last for one command.
	CacheDir string
	// Lasting, if set, is told of a job that can change the workspace, and then of its end.
	Lasting func(call, tool string, args json.RawMessage, shields func(path string) bool) (ended func())
}

// The tags of [arguments] repeat these.
const (
	defaultSeconds = 120
	maxSeconds     = 3600
)

const description = "Run a bash command, and get its output and errors together. Each call starts afresh in the working folder, " +
	"with no terminal and no input, and whatever it leaves running is stopped. " +
	"A command normally runs in a sandbox, where it sees only the system, the toolchains, the workspace and this session's own $TMPDIR, " +
	"can write only to the last two, and reaches the network only through $HTTPS_PROXY, where a host may need the user's approval. To read, search and edit files, prefer the tools for that."

type arguments struct {
	Command    string   `json:"command"`
	Seconds    int      `json:"timeout_seconds,omitempty" minimum:"1" maximum:"3600" description:"Default 120, or no limit in the background."`
	Background bool     `json:"background,omitempty" description:"Keep it running as a job, as for a server that later commands reach on localhost. Do not add &."`
	Ports      []uint16 `json:"ports,omitempty" maxItems:"8" description:"Ports of the job to open to the user's browser."`
	Unconfined bool     `json:"unconfined,omitempty" description:"Run outside the sandbox, if the user agrees. Only for a command that the sandbox stops."`
}

// script returns the command as it is judged and run.
func (a arguments) script() string { return strings.ReplaceAll(a.Command, "\r\n", "\n") }

// Shell is one session's commands and background jobs. It is safe for concurrent use.
type Shell struct {
	options Options

	mu     sync.Mutex
	jobs   []*job // oldest first
	closed bool
}

// Feature has the tools shell and job. Jobs outlast neither the session, nor the
// preset under which they began. It looks for the OS sandbox only at the first command.
func Feature(o Options) feature.Feature {
	s := &Shell{options: o}
	tools := []*gate.Tool{gate.BuiltIn("shell", description, gate.Traits{}, s.plan), gate.BuiltIn("job", jobDescription, gate.Traits{}, s.planJob)}
	return feature.Feature{Tools: tools, OnTighten: s.StopJobs, Close: s.Close}
}

// Dry makes a shell tool that can be judged and never run. It does not probe
// this machine: a command that is to be confined counts as confined.
func Dry() *gate.Tool {
	return gate.BuiltIn("shell", description, gate.Traits{}, func(rules *rule.Set, args arguments) (gate.Plan, error) {
		intended := cmdline.Intended(rules, args.Unconfined)
		effects, err := cmdline.Effects(args.script(), rules, intended)
		forwards, portErr := portEffects(new(network.Ports), rules, args, intended)
		return gate.Plan{Effects: append(effects, forwards...), Opaque: canWrite(rules, intended), Confined: intended == cmdline.Sandboxed}, cmp.Or(err, portErr)
	})
}

// Close stops the jobs, waits for their end, and lets no other start.
func (s *Shell) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.stopAll(errClosed)
	return nil
}

func (s *Shell) plan(rules *rule.Set, args arguments) (gate.Plan, error) {
	if !args.Background {
		args.Seconds = cmp.Or(args.Seconds, defaultSeconds)
	}
	c := command{
		Options:     s.options,
		rules:       rules,
		text:        args.script(),
		confinement: confinement(rules, args.Unconfined),
		timeout:     time.Duration(args.Seconds) * time.Second,
		background:  args.Background,
		args:        args,
		started:     new(atomic.Pointer[confine.Sandbox]),
	}
	effects, lost, err := cmdline.EffectsAndLosses(c.text, rules, c.confinement)
	if err != nil {
		return gate.Plan{}, err
	}
	c.effects = effects
	forwards, err := portEffects(c.Ports, rules, args, c.confinement)
	if err != nil {
		return gate.Plan{}, err
	}
	return gate.Plan{
		Effects: slices.Concat(effects, forwards), Run: func(ctx context.Context) abi.ToolResult { return s.run(ctx, c) },
		Opaque: canWrite(rules, c.confinement), Confined: c.confinement == cmdline.Sandboxed, Shields: c.shields,
		Destroys: lost.Whole, Cleans: lost.Untracked,
	}, nil
}

func (s *Shell) run(ctx context.Context, c command) abi.ToolResult {
	if c.background {
		return s.runJob(ctx, c)
	}
	c.attach(ctx)
	defer c.link.During(ctx)()
	out := newOutput()
	err := c.run(ctx, out)
	text := render(out.Text())
	if err == nil {
		return abi.ToolResult{Content: cmp.Or(lines(text, c.link.Notes(), c.leftBehindHint(text)), "(no output)")}
	}
	return abi.ToolResult{Content: lines(text, err.Error(), c.hint(text, err)), IsError: true}
}

// canWrite reports whether a command could change the workspace.
func canWrite(rules *rule.Set, c cmdline.Confinement) bool {
	return c != cmdline.Sandboxed || rules.Preset > rule.ReadOnly
}

// lines joins the parts that are not empty.
func lines(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

func confinement(rules *rule.Set, unconfined bool) cmdline.Confinement {
	c := cmdline.Intended(rules, unconfined)
	if c == cmdline.Sandboxed && confine.Probe(context.Background(), rules.Workspace.Root) != nil {
		return cmdline.Unconfined
	}
	return c
}
