package confine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/workspace"
)

// NewLoopback makes a network, and sees that a command under the rules can join it.
func NewLoopback(ctx context.Context, rules *rule.Set) (*Loopback, error) {
	bwrap, err := working(ctx, rules.Workspace.Root)
	if err != nil {
		return nil, err
	}
	// Bubblewrap cannot join a network, nor can a program with threads join the
	// user namespace that owns one.
	l := &Loopback{nsenter: workspace.FindProgram("nsenter", rules.Workspace.Root)}
	if l.nsenter == "" {
		return nil, errors.New("nsenter, of the util-linux package, is not on PATH")
	}
	ctx, cancel := context.WithTimeout(ctx, trialTime)
	defer cancel()
	if err := l.create(ctx, bwrap); err != nil {
		return nil, fmt.Errorf("cannot make a network namespace: %w", err)
	}
	s, err := prepare(ctx, Options{Rules: rules, Loopback: l, Lasting: true}, []string{"/bin/sh", "-c", ":"})
	if err == nil {
		_, err = outputOf(s.Cmd)
		err = errors.Join(err, s.Close())
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot join a network namespace: %w", err), l.Close())
	}
	return l, nil
}

// create opens the namespaces of a process that waits for just that long.
func (l *Loopback) create(ctx context.Context, bwrap string) error {
	cmd := exec.CommandContext(ctx, bwrap, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", "echo $$; read end")
	var said bytes.Buffer
	cmd.Env, cmd.Stderr, cmd.WaitDelay = []string{}, &said, time.Second
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var pid int
	if _, err = fmt.Fscanln(output, &pid); err == nil {
		err = l.open(pid)
	}
	input.Close()
	_ = cmd.Wait() // its read fails, as it is meant to
	if err != nil {
		return errors.New(cmp.Or(strings.TrimSpace(said.String()), err.Error()))
	}
	return nil
}

func (l *Loopback) open(pid int) error {
	net, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return err
	}
	owner, err := unix.IoctlRetInt(int(net.Fd()), unix.NS_GET_USERNS)
	if err != nil {
		return errors.Join(os.NewSyscallError("ioctl", err), net.Close())
	}
	l.net, l.user = net, os.NewFile(uintptr(owner), "user namespace")
	return nil
}

// around makes a launcher start on the network. The namespaces are descriptors
// fd and fd+1, which the command itself does not get.
func (l *Loopback) around(launch []string, fd int) []string {
	return slices.Concat(
		[]string{l.nsenter, "--preserve-credentials", fmt.Sprint("--user=/proc/self/fd/", fd), fmt.Sprint("--net=/proc/self/fd/", fd+1)},
		launch,
		[]string{"/bin/sh", "-c", fmt.Sprintf(`exec "$@" %d<&- %d<&-`, fd, fd+1), "sh"})
}
