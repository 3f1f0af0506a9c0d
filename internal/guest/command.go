package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/workspace"
)

// The bounds of an op that runs a command: git or tmux.
const (
	commandTime   = 10 * time.Second
	commandOutput = 1 << 20
)

func findProgram(name string, w workspace.Workspace) (string, error) {
	if program := workspace.FindProgram(name, w.Root); program != "" {
		return program, nil
	}
	return "", fmt.Errorf("%s is not on PATH; install it, or remove the guest", name)
}

// variables returns the named part of the host's environment, so that a program
// gets no key that it has no use for.
func variables(names ...string) []string {
	env := []string{}
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// capped keeps the start of what is written to it.
type capped struct {
	text []byte
	cut  bool
}

func (c *capped) Write(p []byte) (int, error) {
	room := commandOutput - len(c.text)
	c.text, c.cut = append(c.text, p[:min(len(p), room)]...), c.cut || len(p) > room
	return len(p), nil
}

// output runs a command that was made with ctx, which ends after commandTime.
func output(ctx context.Context, name string, cmd *exec.Cmd) (capped, error) {
	var stdout, stderr capped
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	// The OS sandbox dies with the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	switch err := cmd.Run(); {
	case err == nil:
		return stdout, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return capped{}, fmt.Errorf("%s gave no answer in time; it has %v", name, commandTime)
	default:
		said, _, _ := strings.Cut(strings.TrimSpace(string(stderr.text)), "\n")
		return capped{}, fmt.Errorf("%s failed: %s", name, cmp.Or(said, err.Error()))
	}
}
