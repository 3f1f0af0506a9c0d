package shell

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/awake"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
)

// command is a call as the rules judged it.
type command struct {
	Options
	rules       *rule.Set
	text        string
	confinement cmdline.Confinement
	timeout     time.Duration // or 0 for none
	background  bool
	loopback    *confine.Loopback
	// sandbox is set once a confined command has been given one.
	sandbox *confine.Sandbox
}

// stopped is the reason why Bridle ended a command.
type stopped string

func (s stopped) Error() string { return string(s) }

// run runs the command to its end. Its error is for the model to read.
func (c *command) run(ctx context.Context, out io.Writer) error {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = awake.WithTimeoutCause(ctx, c.timeout,
			stopped(fmt.Sprintf("timed out after %g s, and was stopped; timeout_seconds can be up to %d", c.timeout.Seconds(), maxSeconds)))
		defer cancel()
	}
	err := c.execute(ctx, out)
	if err != nil && ctx.Err() != nil {
		err = errCancelled
		if reason, ok := errors.AsType[stopped](context.Cause(ctx)); ok {
			err = reason
		}
	}
	if c.sandbox != nil {
		err = errors.Join(err, c.sandbox.Close())
	}
	return err
}

const errCancelled = stopped("cancelled, and stopped")

func (c *command) execute(ctx context.Context, out io.Writer) error {
	shell, err := findShell()
	if err != nil {
		return err
	}
	argv := []string{shell, "-c", "--", c.text}
	if c.confinement != cmdline.Sandboxed {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Dir, cmd.Env = c.rules.Workspace.Dir, c.environment()
		return supervise(cmd, shell, out) // another shell might drop variables with odd names
	}
	cache, err := c.cacheFolder()
	if err != nil {
		return fmt.Errorf("cannot make the cache folder, so nothing ran: %w", err)
	}
	c.sandbox, err = confine.New(ctx,
		confine.Options{Rules: c.rules, Network: c.Network, Loopback: c.loopback, Lasting: c.background, Cache: cache}, argv...)
	if err != nil {
		return fmt.Errorf("cannot set up the OS sandbox, so nothing ran: %w", err)
	}
	cmd := c.sandbox.Cmd
	cmd.Env = slices.Concat(c.environment(), c.sandboxVariables(c.sandbox.Temp, cache), cmd.Env)
	return supervise(cmd, "/bin/sh", out)
}

func findShell() (string, error) {
	for _, name := range []string{"bash", "sh", "/bin/sh"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("neither bash nor sh is on PATH, so nothing ran; on Windows, Git brings a bash")
}

// cacheFolder makes the workspace's own cache, so that one project cannot
// poison another's builds.
func (c command) cacheFolder() (string, error) {
	if c.CacheDir == "" {
		return "", nil
	}
	root := c.rules.Workspace.Root
	digest := sha256.Sum256([]byte(root))
	dir, err := filepath.Abs(filepath.Join(c.CacheDir, fmt.Sprintf("%.40s-%x", filepath.Base(root), digest[:12])))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// drain is how long output is awaited from a process that left the group.
const drain = 500 * time.Millisecond

// supervise runs cmd to its end, and then kills what it left running.
func supervise(cmd *exec.Cmd, launcher string, out io.Writer) error {
	// With a file for its output, Wait does not wait for the command's children.
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	cmd.Stdout, cmd.Stderr = writer, writer
	cmd.Cancel = func() error { return killGroup(cmd.Process) }
	// "Die with the parent" means the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	release, err := startGroup(cmd, launcher)
	writer.Close()
	if err != nil {
		return fmt.Errorf("cannot start the command: %w", err)
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(out, reader) // it fails only when the reader is closed below
	}()
	err = cmd.Wait()
	_ = killGroup(cmd.Process) // the group is usually empty
	release()
	select {
	case <-copied:
	case <-time.After(drain):
		reader.Close()
		<-copied
	}
	return err
}
