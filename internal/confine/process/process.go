// Package process starts, confines and stops every program that runs for an agent:
// commands, jobs, MCP servers, git and tmux.
//
// A program runs in a group with its children. The group is killed when the program
// ends, when its context ends, and when Bridle dies, even by SIGKILL. Only a child
// that leaves the group escapes that, and none can leave a sandbox on Linux.
//
// Commands and their time limits pause while Bridle does, as after Ctrl-Z or when a laptop sleeps.
//
// [Start] runs a [Command], and [Output] a short one whose output is wanted.
// A [Buffer] caps output, and [Limits] memory and processes. Package confine makes a [Sandbox].
package process

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/base/safecall"
)

// AgentVariable is set in the environment of an agent's commands and MCP servers,
// so that a bridle command can tell that no person started it.
const AgentVariable = "BRIDLE_AGENT"

// Command describes a program to start.
type Command struct {
	// Args are the program and its arguments. A name without a folder is looked for with [Find].
	Args []string
	Dir  string
	// Env is the whole environment: nothing is inherited. Of two variables with one name, the last counts.
	Env []string
	// Input is all of the standard input.
	Input string
	// Stdout and Stderr may be nil. If they are one writer, it gets both streams in order.
	Stdout, Stderr io.Writer
	// Server marks a program that Bridle talks to over [Process.In] and [Process.Out], in place of Input
	// and Stdout. End it with [Process.Stop]. If Bridle dies, it gets SIGTERM a second before it is killed.
	Server bool
	// Sandbox, if set, confines the program. It is closed when the program has ended, or has failed to start.
	Sandbox Sandbox
	// Launcher, if set, is a Unix shell that starts the program in a session of its own. Such a
	// program cannot reach the user's terminal, and pauses with Bridle. The shell runs outside
	// the sandbox, and may drop variables with odd names.
	Launcher string
	// Files are passed on from descriptor [FirstFile]. They need a Launcher.
	Files []*os.File
	// Limits, if set, end the program when it passes them, and make it the kernel's first choice to kill.
	Limits *Limits
	// MemoryFolders are the sandbox's own that lie in memory. What they hold counts toward the limit.
	MemoryFolders []string
	// Restrict, if set, runs first on the thread that starts the program, which inherits
	// what it does to that thread. The thread ends with the program.
	Restrict func() error

	// childless says that the program starts no other. On Linux, that spares it a watchdog process.
	childless bool
}

// FirstFile is the descriptor that a program gets for the first of [Command.Files].
const FirstFile = 4

// Sandbox confines one program.
type Sandbox interface {
	// Wrap returns the command that runs c in the sandbox.
	Wrap(c Command) Command
	// Close cleans up after the program.
	Close() error
}

// Stopped is the reason why Bridle ended a program.
type Stopped string

func (s Stopped) Error() string { return string(s) }

// ErrCancelled is the reason for a context that ended without giving one.
const ErrCancelled = Stopped("cancelled, and stopped")

// Reason returns the cause of a context's end if that is a [Stopped], and else [ErrCancelled].
func Reason(ctx context.Context) error {
	if reason, ok := errors.AsType[Stopped](context.Cause(ctx)); ok {
		return reason
	}
	return ErrCancelled
}

// grace is how long a server gets at each step of being stopped, and how long
// output is awaited from a child that has left the group.
const grace = 500 * time.Millisecond

// Process is a running program and its children.
type Process struct {
	// In and Out are a server's input and output. Out can be read after its end, until [Process.Stop].
	In  io.WriteCloser
	Out *os.File

	cmd     *exec.Cmd
	group   *group
	monitor *monitor // nil if it has no limits
	// restricted says that the program's thread is fit for nothing else.
	restricted bool
	// readers are Bridle's ends of the output pipes, and copying counts those that are still open.
	readers []*os.File
	copying sync.WaitGroup

	done                chan struct{}
	exitErr, sandboxErr error // set before done is closed
}

// Start starts a program. The end of ctx kills it and its children at once.
func Start(ctx context.Context, c Command) (*Process, error) {
	p := &Process{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// A sandbox or a childless program dies with the thread that started it, so that thread must stay.
		runtime.LockOSThread()
		err := safecall.Catch(func() error { return p.start(ctx, c) })
		if !p.restricted {
			defer runtime.UnlockOSThread()
		}
		started <- err
		if err == nil {
			p.exitErr = p.supervise(ctx, c.Server)
		}
		p.finishOutput()
		if c.Sandbox != nil {
			p.sandboxErr = safecall.Catch(c.Sandbox.Close)
		}
		close(p.done)
	}()
	if err := <-started; err != nil {
		p.Out.Close()
		return nil, errors.Join(err, p.Wait())
	}
	return p, nil
}

// Wait returns when the program and its children are gone, and its output is written. The error
// holds its exit status unless that is 0, or else the [Reason], and any error of its sandbox.
func (p *Process) Wait() error {
	<-p.done
	return errors.Join(p.exitErr, p.sandboxErr)
}

// EndsWithin reports whether [Process.Wait] would return within a time.
func (p *Process) EndsWithin(limit time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(limit):
		return false
	}
}

// Stop closes a server's input, then sends SIGTERM, and then kills it, with a pause between
// the steps. It returns when the server is gone. It may be called more than once.
func (p *Process) Stop() {
	p.In.Close()
	if !p.EndsWithin(grace) {
		p.group.terminate()
	}
	if !p.EndsWithin(grace) {
		_ = p.cmd.Process.Kill() // it may just have ended
	}
	<-p.done
	p.Out.Close()
}

func (p *Process) start(ctx context.Context, c Command) (err error) {
	if ctx.Err() != nil {
		return Reason(ctx)
	}
	if c.Sandbox != nil {
		c = c.Sandbox.Wrap(c)
	}
	program := c.Args[0]
	if program == filepath.Base(program) {
		program = Find(program)
	}
	if program == "" {
		return &exec.Error{Name: c.Args[0], Err: exec.ErrNotFound}
	}
	p.cmd = exec.Command(program, c.Args[1:]...)
	p.cmd.Dir = c.Dir
	p.cmd.Env = append([]string{}, c.Env...) // nil would mean Bridle's own
	p.cmd.WaitDelay = grace                  // for a child that holds the input open

	// Given the writers themselves, os/exec would wait for the program's children too.
	// And its StdoutPipe would throw away a server's last answer.
	outReader, stdout, outErr := os.Pipe()
	errReader, stderr, errErr := os.Pipe()
	defer stdout.Close()
	defer stderr.Close()
	p.copyOutput(c.Stderr, errReader)
	p.cmd.Stdout, p.cmd.Stderr = stdout, stderr
	var inErr error
	if c.Server {
		p.Out = outReader
		p.In, inErr = p.cmd.StdinPipe()
	} else {
		p.copyOutput(c.Stdout, outReader)
		if c.Stderr == c.Stdout {
			p.cmd.Stderr = stdout
		}
		if c.Input != "" {
			p.cmd.Stdin = strings.NewReader(c.Input)
		}
	}
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return err
	}
	if c.Restrict != nil {
		p.restricted = true
		if err := c.Restrict(); err != nil {
			return err
		}
	}
	p.group, err = startGroup(p.cmd, c)
	if err == nil && c.Limits != nil && DefaultLimits().Memory > 0 {
		p.monitor = newMonitor(c, p.cmd.Process.Pid, p.group.id)
	}
	return err
}

func (p *Process) copyOutput(w io.Writer, reader *os.File) {
	p.readers = append(p.readers, reader)
	p.copying.Go(func() { _, _ = io.Copy(cmp.Or(w, io.Discard), reader) }) // it fails when finishOutput closes the reader
}

// supervise waits for the program's end, and then kills what it left running.
func (p *Process) supervise(ctx context.Context, isServer bool) error {
	stop := context.AfterFunc(ctx, p.kill)
	stopWatching := p.watch()
	err := p.cmd.Wait()
	stop()
	excess := stopWatching()
	if isServer {
		p.finishOutput() // a wrapper such as npx may end before the server that it started
	}
	p.group.close()
	switch {
	case excess != nil:
		return excess
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return Reason(ctx)
	case p.monitor != nil:
		return p.monitor.explain(err)
	}
	return err
}

// watch holds the program to its limits until stop is called, which says whether it passed one.
func (p *Process) watch() (stop func() error) {
	if p.monitor == nil {
		return func() error { return nil }
	}
	ctx, cancel := context.WithCancel(context.Background())
	excess := make(chan error, 1)
	go func() { excess <- safecall.Catch(func() error { return p.monitor.watch(ctx, p.kill) }) }()
	return func() error {
		cancel()
		return <-excess
	}
}

func (p *Process) kill() {
	p.group.kill()
	_ = p.cmd.Process.Kill() // in case it has left the group
}

// finishOutput waits a little for every writer of the output to close it, and then stops reading.
func (p *Process) finishOutput() {
	closeReaders := func() {
		for _, reader := range p.readers {
			reader.Close()
		}
	}
	defer closeReaders()
	defer time.AfterFunc(grace, closeReaders).Stop()
	p.copying.Wait()
}
