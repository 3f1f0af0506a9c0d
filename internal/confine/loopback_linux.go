package confine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/confine/sockets"
)

// Loopback is a network that leads nowhere, on which the commands that share it can reach
// each other. Bridle can listen and connect on it. No process keeps it. It is safe for concurrent use.
type Loopback struct {
	nsenter   string
	user, net *os.File // namespaces

	mu sync.Mutex
	// spare holds sockets of that network that are not yet in use, by family.
	spare map[int][]int
}

// NewLoopback makes a network. Programs in the untrusted folders are passed over.
func NewLoopback(ctx context.Context, untrusted ...string) (*Loopback, error) {
	bwrap, err := checkedProgram(ctx, untrusted...)
	if err != nil {
		return nil, err
	}
	// Bubblewrap cannot join a network, nor can a program with threads join the
	// user namespace that owns one.
	l := &Loopback{nsenter: process.Find("nsenter", untrusted...), spare: map[int][]int{}}
	if l.nsenter == "" {
		return nil, errors.New("nsenter, of the util-linux package, is not on PATH")
	}
	if err := l.create(ctx, bwrap); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot make a network namespace: %w", err), l.Close())
	}
	if err := l.tryJoining(ctx, bwrap); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot join a network namespace: %w", err), l.Close())
	}
	return l, nil
}

// create starts a process in new namespaces, opens those, and stops the process.
func (l *Loopback) create(ctx context.Context, bwrap string) error {
	ctx, cancel := process.WithTimeout(ctx, trialTime)
	defer cancel()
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

// joined holds each pair of bubblewrap and nsenter that has been seen to start on a network of Bridle's.
var joined sync.Map

func (l *Loopback) tryJoining(ctx context.Context, bwrap string) error {
	programs := [2]string{bwrap, l.nsenter}
	if _, tried := joined.Load(programs); tried {
		return nil
	}
	ctx, cancel := process.WithTimeout(ctx, trialTime)
	defer cancel()
	trial := l.join(process.Command{
		Args: []string{bwrap, "--unshare-all", "--share-net", "--ro-bind", "/", "/", "--"}, Files: make([]*os.File, netNamespaceFD+1-process.FirstFile), Launcher: "/bin/sh",
	})
	trial.Args = append(trial.Args, "true")
	_, err := process.Output(ctx, trial)
	if err == nil {
		joined.Store(programs, true)
	}
	return err
}

// socket returns one of the network that is not yet bound or connected, and does not block.
func (l *Loopback) socket(ctx context.Context, address netip.AddrPort) (*os.File, unix.Sockaddr, error) {
	family, place := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())})
	if address.Addr().Is4() {
		family, place = unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.spare == nil {
		return nil, nil, net.ErrClosed
	}
	if spare, exists := l.spare[family]; len(spare) == 0 && (exists || len(l.spare) == 0) {
		if err := l.fetch(ctx); err != nil {
			return nil, nil, fmt.Errorf("cannot make a socket in the sandbox's network: %w", err)
		}
	}
	spare := l.spare[family]
	if len(spare) == 0 {
		return nil, nil, unix.EAFNOSUPPORT
	}
	l.spare[family] = spare[1:]
	return os.NewFile(uintptr(spare[0]), "socket"), place, nil
}

// fetch has this very program make more sockets in the network.
func (l *Loopback) fetch(ctx context.Context) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "sockets")
	defer theirs.Close()
	// The file stays this program even if an upgrade has replaced it.
	self, err := os.OpenFile("/proc/self/exe", unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer self.Close()
	ctx, cancel := process.WithTimeout(ctx, trialTime)
	defer cancel()
	fd := func(n int) string { return fmt.Sprint("/proc/self/fd/", sockets.FD+n) }
	_, err = process.Output(ctx, process.Command{
		Args: []string{l.nsenter, "--preserve-credentials", "--user=" + fd(1), "--net=" + fd(2), fd(3), sockets.Argument},
		// An application's own packages may start before that one, and expect their settings.
		// In the workspace, an empty entry of LD_LIBRARY_PATH would lead to a command's files.
		Dir: "/", Env: os.Environ(), Files: []*os.File{theirs, l.user, l.net, self}, Launcher: "/bin/sh",
	})
	made, missing := sockets.Receive(pair[0])
	for family, fds := range made {
		const most = 32
		all := slices.Concat(l.spare[family], fds)
		for _, extra := range all[min(len(all), most):] {
			unix.Close(extra)
		}
		l.spare[family] = all[:min(len(all), most)]
	}
	return cmp.Or(err, missing)
}

// Listen listens on an address of the network. The port 0 takes a free one.
func (l *Loopback) Listen(ctx context.Context, address netip.AddrPort) (net.Listener, error) {
	file, place, err := l.socket(ctx, address)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = control(file, func(fd int) error {
		return cmp.Or(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, place))
	})
	if err == nil {
		err = control(file, func(fd int) error { return unix.Listen(fd, unix.SOMAXCONN) })
	}
	if err != nil {
		return nil, err
	}
	return net.FileListener(file)
}

// Dial connects to an address of the network.
func (l *Loopback) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	file, place, err := l.socket(ctx, address)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.SetDeadline(time.Now()) })()
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var failure error
	err = raw.Write(func(fd uintptr) (done bool) {
		failure = unix.Connect(int(fd), place) // once the first call has done its work, the next says how that went
		return !errors.Is(failure, unix.EINPROGRESS) && !errors.Is(failure, unix.EALREADY) && !errors.Is(failure, unix.EINTR)
	})
	if err != nil || failure != nil && !errors.Is(failure, unix.EISCONN) {
		return nil, cmp.Or(err, failure)
	}
	return net.FileConn(file)
}

func control(file *os.File, work func(fd int) error) (failure error) {
	raw, err := file.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { failure = work(int(fd)) })
	}
	return cmp.Or(err, failure)
}

// Close lets go of the network, which ends with the last command and socket on it.
func (l *Loopback) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, spare := range l.spare {
		for _, fd := range spare {
			unix.Close(fd)
		}
	}
	l.spare = nil
	if l.net == nil {
		return nil
	}
	return errors.Join(l.user.Close(), l.net.Close())
}
