package shell

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/confine/process"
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

// run runs the command to its end. Its error is for the model to read.
func (c *command) run(ctx context.Context, out io.Writer) error {
	if c.timeout > 0 {
		reason := fmt.Sprintf("timed out after %g s, and was stopped; timeout_seconds can be up to %d", c.timeout.Seconds(), maxSeconds)
		var cancel context.CancelFunc
		ctx, cancel = process.WithTimeoutCause(ctx, c.timeout, process.Stopped(reason))
		defer cancel()
	}
	p, err := c.start(ctx, out)
	switch {
	case err == nil:
		return p.Wait()
	case ctx.Err() != nil:
		return process.Reason(ctx)
	}
	return err
}

func (c *command) start(ctx context.Context, out io.Writer) (*process.Process, error) {
	shell, err := findShell()
	if err != nil {
		return nil, err
	}
	cmd := process.Command{
		Args: []string{shell, "-c", "--", c.text}, Dir: c.rules.Workspace.Dir, Env: c.environment(), Stdout: out, Stderr: out,
		Launcher: shell, // another shell might drop variables with odd names
	}
	if c.confinement == cmdline.Sandboxed {
		cache, err := c.cacheFolder()
		if err != nil {
			return nil, fmt.Errorf("cannot make the cache folder, so nothing ran: %w", err)
		}
		c.sandbox, err = confine.New(ctx, confine.Options{Rules: c.rules, Network: c.Network, Loopback: c.loopback, Lasting: c.background, Cache: cache})
		if err != nil {
			return nil, fmt.Errorf("cannot set up the OS sandbox, so nothing ran: %w", err)
		}
		cmd.Sandbox = c.sandbox
		cmd.Env = append(cmd.Env, c.sandboxVariables(c.sandbox.Temp, cache)...)
	}
	p, err := process.Start(ctx, cmd)
	if err != nil {
		return nil, fmt.Errorf("cannot start the command: %w", err)
	}
	return p, nil
}

func findShell() (string, error) {
	for _, name := range []string{"bash", "sh"} {
		if path := process.Find(name); path != "" {
			return path, nil
		}
	}
	if _, err := os.Stat("/bin/sh"); err != nil {
		return "", errors.New("neither bash nor sh is on PATH, so nothing ran; on Windows, Git brings a bash")
	}
	return "/bin/sh", nil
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
