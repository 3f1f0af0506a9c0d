package confine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/rule"
)

// NewLoopback makes a network, and sees that a command under the rules can join it.
func NewLoopback(ctx context.Context, rules *rule.Set) (*Loopback, error) {
	bwrap, err := checkedProgram(ctx, rules.Workspace.Root)
	if err != nil {
		return nil, err
	}
	// Bubblewrap cannot join a network, nor can a program with threads join the
	// user namespace that owns one.
	l := &Loopback{nsenter: process.Find("nsenter", rules.Workspace.Root)}
	if l.nsenter == "" {
		return nil, errors.New("nsenter, of the util-linux package, is not on PATH")
	}
	ctx, cancel := process.WithTimeout(ctx, trialTime)
	defer cancel()
	if err := l.create(ctx, bwrap); err != nil {
		return nil, fmt.Errorf("cannot make a network namespace: %w", err)
	}
	s, err := prepare(ctx, Options{Rules: rules, Loopback: l, Lasting: true})
	if err == nil {
		_, err = process.Output(ctx, process.Command{Args: []string{"/bin/sh", "-c", ":"}, Sandbox: s})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot join a network namespace: %w", err), l.Close())
	}
	return l, nil
}

// create starts a process in new namespaces, opens those, and stops the process.
func (l *Loopback) create(ctx context.Context, bwrap string) error {
	stderr := &process.Buffer{Head: 4096}
	holder, err := process.Start(ctx, process.Command{
		Args:   []string{bwrap, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", "echo $$; read end"},
		Stderr: stderr,
		Server: true,
	})
	if err != nil {
		return err
	}
	var pid int
	_, err = fmt.Fscanln(holder.Out, &pid)
	if err == nil {
		err = l.open(pid)
	}
	holder.Stop()
	if err != nil {
		return errors.New(cmp.Or(strings.TrimSpace(stderr.Text().Head), err.Error()))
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

// join makes bubblewrap start on the network. The confined command does not get the namespaces' descriptors.
func (l *Loopback) join(bwrap process.Command) process.Command {
	bwrap.Files[userNamespaceFD-process.FirstFile] = l.user
	bwrap.Files[netNamespaceFD-process.FirstFile] = l.net
	bwrap.Args = slices.Concat(
		[]string{l.nsenter, "--preserve-credentials", fmt.Sprint("--user=/proc/self/fd/", userNamespaceFD), fmt.Sprint("--net=/proc/self/fd/", netNamespaceFD)},
		bwrap.Args,
		[]string{"/bin/sh", "-c", fmt.Sprintf(`exec "$@" %d<&- %d<&-`, userNamespaceFD, netNamespaceFD), "sh"})
	return bwrap
}
